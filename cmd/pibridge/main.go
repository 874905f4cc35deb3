// Command pibridge gives the pi coding agent the tools of MCP servers.
package main

import (
	"context"
	"os"
)

// version is set by the linker.
var version = "devel"

func main() {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(a.main(context.Background(), os.Args))
}
