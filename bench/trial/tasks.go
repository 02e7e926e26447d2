package main

// A task is a prompt for one of the teams, and a regular expression that the answer must match, in any case.
// No answer can be guessed, or is in its prompt.
type task struct{ name, team, prompt, answer string }

// halves holds the tasks. Look only at those of "tuned" while you change errand's words. If one of
// "untuned" leads to a change, move it there and write a new one.
var halves = map[string][]task{
	"tuned": {
		{"door", "reader", "What is the door code? It is in door.txt.", `\b4817\b`},
		{"launch", "reader", "Ask the reader to read notes/meeting.md and find the date of the launch.", `14 March|March 14`},
		{"port", "reader", "I need the port from config/database.ini", `\b6543\b`},
		{"olga", "reader", "Could you look up Olga's extension in phones.csv, please?", `\b2214\b`},
		{"soup", "reader", "menu.txt: which soup?", `lentil`},
		{
			"platform", "reader", "Search the files for the word platform, and tell me which one my train leaves from.",
			`\b9\b`,
		},
		{"author", "reader", "According to notes/meeting.md, who is going to write the announcement?", `Priya`},
		{"tomas", "reader", "I have to ring Tomas. His extension should be in phones.csv.", `\b3390\b`},
		{"bellevue", "reader", "Which hotel does the file notes/trip.md mention?", `Bellevue`},
		{"lisbon", "shop", "Where was order 1042 shipped?", `Lisbon`},
		{"storm", "shop", "A customer is angry that order #2077 hasn't arrived. Find out why.", `storm`},
		{"bolts", "shop", "how many bolts do we have", `\b340\b`},
		{"hinges", "shop", "Have the stock subagent count the hinges.", `\b12\b`},
		{"hotel", "experts", "How much may I spend on a hotel for one night?", `\b135\b`},
		{"payday", "experts", "Find out on which day of the month salaries are paid.", `\b26`},
	},
	"untuned": {
		{"wifi", "reader", "What's the password in wifi.txt?", `tangerine42`},
		{"retries", "reader", "Going by config/app.yaml, how many retries are there?", `\b7\b`},
		{"theme", "reader", "Open config/app.yaml and report the theme.", `amber`},
		{"network", "reader", "Tell me the name of the network. wifi.txt has it.", `Harbour`},
		{"dessert", "reader", "Delegate this: read menu.txt and name the dessert.", `rhubarb`},
		{"host", "reader", "Which host is set in config/database.ini?", `db\.internal`},
		{"cancelled", "shop", "What happened to order 3105?", `cancell?ed`},
		{"tallinn", "shop", "Order number 4260 - tell me the city it went to.", `Tallinn`},
		{"washers", "shop", "Are there washers in stock? Give me the number.", `\b85\b`},
		{"springs", "shop", "Please check our inventory of springs.", `\b506\b`},
		{"bicycle", "experts", "I cycle to work. Where in the building do I park my bicycle?", `\b17\b`},
		{"leave", "experts", "Ask payroll how many days of leave I get.", `\b28\b`},
	},
}
