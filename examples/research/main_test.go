package main

func Example() {
	main()
	// Output:
	// papers   completed 3 findings in papers
	// news     completed 3 findings in EU news
	// patents  failed    tool 'search': dialling the patent office: connection refused
	// archives cancelled context canceled
	// Six findings, from papers and EU news. Patents and archives are not covered.
}
