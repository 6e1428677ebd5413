// Command bot is k8sdiag: the Slack bot, and the same answers on the command line.
package main

import (
	"os"

	"k8sdiag/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
