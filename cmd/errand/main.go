// Errand runs trees of LLM agents from agent files. See "errand --help" and docs/command.md.
package main

import (
	"os"

	"github.com/errand-go/errand/cmd/errand/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
