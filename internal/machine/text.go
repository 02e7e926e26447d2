package machine

// What a model is told about arguments that do not fit.
const (
	TextInvalid   = "Invalid arguments: "
	TextNotObject = TextInvalid + "they are not a valid JSON object."
)

// What a model is told about a call.
const (
	textCorrect        = "\n\nCorrect the call and try again."
	textRepeated       = "\n\nThis exact call keeps failing in the same way. Repeating it will not help: try something else."
	textNowDisabled    = "\n\nTool '%s' is now disabled for the rest of this run. Do not call it again."
	textIsDisabled     = "Tool '%s' is disabled for the rest of this run, so it was not called."
	textUnknownTool    = "Unknown tool '%s'. Available tools: %s."
	textTimedOut       = "The call timed out after %v."
	textMayHaveRun     = "It may have taken effect: check before you repeat it."
	textCancelled      = "The call was interrupted before it finished. " + textMayHaveRun
	textSaid           = "\nAs it stopped, the tool said:\n"
	textLost           = "The call was interrupted when its process stopped, and its effect is unknown. " + textMayHaveRun
	textNoResult       = "The call was interrupted and has no result. " + textMayHaveRun
	textNotRun         = "The call was interrupted before it could run."
	textWaitEnded      = "The wait was interrupted."
	textDenied         = "The call was denied, and did not run."
	textExpired        = "nobody approved it before the request expired."
	textStillOpen      = "This call is still open: it waits for a decision, and has no result yet. Do not make it again. A message will tell you how it ends."
	textNowSettled     = "Call %s to '%s', which was open, has now ended. Its outcome is %s, with this result:\n%s"
	textFilesLeftOut   = "\n[It also has %d file(s), which cannot be shown here.]"
	textTwinWaits      = "The same call was made earlier, so this one was not run. A message will tell you how that one ends."
	textRuleDenies     = "The call was denied, and did not run: the rule %s forbids it. Do not try to get round the rule."
	textNotCovered     = "The call was denied, and did not run: this tool takes only calls that match %s."
	textEdited         = "[A person changed the arguments, so the call was made with %s]\n"
	textNoResultInTime = "No result came before the call expired. " + textMayHaveRun
	textRepeatDenied   = "The call was denied, and did not run: the same call was interrupted earlier and may have taken effect. Check whether it did, and go on from there."
	textDidHappen      = "The earlier call did take effect, so this one was not run."
	textLateResult     = "Call %s to '%s', which was interrupted, did finish. Its outcome is %s, with this result:\n%s"
	textPassedOver     = "The conversation went on without this call's result. " + textMayHaveRun
	textSuperseded     = "the conversation went on without a decision."
	textTooLarge       = "The tool ran, but its result of %d bytes is over the limit of %d and was dropped. Ask for less."
	textCut            = "\n[… %d of %d bytes cut …]\n"
	textCutOffCall     = "Your reply was cut off by the token limit, so this call did not run. Make fewer or shorter calls."
)

// What a person is told about a parked call.
const (
	textRepeat      = "The same call was interrupted earlier and may already have taken effect."
	textChangedEdit = "A hook changed the edited arguments. These are what the tool will get."
	textBadEdit     = "The edited arguments were refused. %s"
	textAlwaysAsks  = "The tool asks before it runs."
	textOpaque      = "What it does is only known as it runs, so it may match %s."
	textStale       = "What the call would do has changed since it was approved."
)

// What a model is told about its answer.
const (
	textCutOff     = "Your reply was cut off by the token limit. Answer again, from the start, more briefly."
	textUnfinished = "Your reply stopped before it was finished, so it was not used and none of its calls ran. Try again."
	textEmpty      = "Your reply was empty. Answer in text, or call a tool."
	textMalformed  = "Your reply could not be parsed. Try again."
	textBadAnswer  = "Your answer was not accepted: %s\n\nCorrect it and answer again."
	textWrapUp     = "This is your last turn. Call no more tools: give the best answer you can, and say what is missing."
	textContinue   = "Continue."
	textCollected  = "Before you finish, here is news of your background tasks. Answer any question with message_task, then give your whole answer again.\n\n"
)

// What a model is told about tasks.
const (
	textTaskCrashed     = "Subagent '%s' crashed: %s. This failure is recoverable: decide from the evidence you have whether to try again, take another way, or answer without it."
	textTaskFailed      = "Subagent '%s' failed: %s."
	textTaskCancelled   = "Subagent '%s' was interrupted: its task was cancelled."
	textTaskUnseen      = "Subagent '%s' finished, but the call was interrupted before its answer was passed on."
	textProgress        = " Tools that had succeeded: %s."
	textProgressUnsure  = " Tools that may have taken effect: %s."
	textProgressUnread  = " Some of its tools may have succeeded. Before you repeat its work, call check_task with task_id %q."
	textContinueTask    = " To go on without repeating them, call task with continue_task %q."
	textStartAfresh     = " Task %s cannot be continued: delegate what is left anew, in smaller pieces."
	textNotContinued    = "You have no task %q. To go on with task %s, set \"continue_task\": \"last\". For new work, set \"continue_task\": \"none\"."
	textPartial         = "[Partial answer: the subagent ran out of requests.]\n"
	textTooDeep         = "Subagents cannot be nested past the depth limit of %d. Do this yourself."
	textNoTask          = "You have no task %q. Use the id of one of yours: %s."
	textNoTaskYet       = "You have no task %q, and none in the background. To start one, call task."
	textNotEnded        = "Task %s has not ended (it is %s), so it cannot be continued. Wait for it with wait_tasks."
	textTaskEnded       = "Task %s is over (%s) and takes no messages. Read it with check_task, or give it more work by calling task with continue_task."
	textSteered         = "Task %s will read the message before its next step."
	textAnswered        = "Task %s has the answer and is going on."
	textCancelling      = "Task %s will be cancelled after its current step."
	textWaitTimedOut    = "The wait timed out. Unfinished tasks are still going on.\n\n"
	textNoTasks         = "There are no tasks to report."
	textMoreTasks       = "\n\n%d more tasks did not fit. Call wait_tasks for those that you have not seen."
	textMoreResult      = "\n[Cut: bytes %d to %d of %d. For the rest, call check_task with task_id %q and offset %d.]"
	textGivenEarlier    = "given earlier; check_task with this id repeats it."
	textNoAnswer        = "Your parent did not answer. Use your own judgement, and say what you assumed."
	textOneQuestion     = "Ask one question at a time."
	textNoMoreQuestions = "You have used all of your %d question(s). Use your own judgement, and say what you assumed."
)
