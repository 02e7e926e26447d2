package machine

// What a model is told of what it is no longer shown.
const (
	textStub          = " [Removed to save space. %s has it under id %s.]"
	textRestOfResult  = "\n[To read or search all of it, call %s with id %q.]"
	textRestOfMessage = "\n[This message was cut to save space. Search it with %s.]"
	textFileRefused   = "[The file %s is left out: this model cannot take it.]"

	textDropped    = "[Earlier messages of this conversation were removed to save space. The %s tool can search and read them.]"
	textWords      = "Earlier messages that you were sent, which hold unless a later one says otherwise:"
	textLaterWords = "Messages that you were sent after the one above:"
	textUnread     = "Your last calls and what followed were too large to show. The calls did run: do not repeat them. " +
		"Read what you need with %s, and from now on make fewer calls at once."
	textStanding = "This is how things stood when the messages were removed. Later messages overrule it.\n"
	textSummary  = "Your notes on the earlier messages:\n"
	textGap      = "Some of the removed messages are in no notes. Search them with %s for anything that you miss."
	textGoOn     = "[Go on with your task from where the messages end.]"

	textCallsMade     = "Calls that you have already made, oldest first. Do not repeat them by mistake:"
	textMoreCalls     = "\n- %d earlier ones, which %s can find"
	textLeftOpen      = "left open, and may since have taken effect"
	textEffectUnknown = "interrupted, and may have taken effect"
	textOpenCall      = "The call %s %s (id %s) is still open. Do not make it again: a message will tell you how it ends."
	textOpenTasks     = "Tasks that you have started and not collected. Do not start them again; wait_tasks collects them:"
	textMoreOpenTasks = "- %d more, which check_task lists"
	textDisabledTools = "Tools that are disabled until you next give your answer: %s."
)

// What a model is asked for a summary.
const (
	textSummarizer = "You summarize the history of an AI agent, so that it can go on with its work without that history."
	textTaskWords  = "The messages that set the task:"
	textAskSummary = "The messages above are about to be removed. Write a summary of them, from which the work can go on: " +
		"the goal, the rules and preferences that were stated, what has been done, the facts found so far with their " +
		"exact names and numbers, and what is left to do. Keep what still matters of any earlier notes. " +
		"Use at most %d words. Call no tool, and reply with the summary alone."
	textAskOwnSummary = "The messages above are about to be removed. Write a summary of them.\n\n%s\n\n" +
		"Use at most %d words. Call no tool, and reply with the summary alone."
)

// What the recall tool says.
const (
	textNoEntry        = "Nothing has the id %q. Search with pattern instead."
	textEarlierEntry   = "[An earlier call had the same id. It has the id %s here.]\n"
	textNoMatch        = "Nothing matches. Try one short word."
	textTooManyMatches = "[There are more matches. Use a narrower pattern.]"
	textMoreRecalled   = "\n[Bytes %d to %d of %d. For the rest, call %s again with the same arguments and offset %d.]"
)

const textCannotFit = "the request does not fit the model's context window, and compaction can remove no more: " +
	"the instructions and tools take about %d tokens, and the message that set the task about %d"
