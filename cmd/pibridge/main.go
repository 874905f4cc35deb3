// Command pibridge gives the pi coding agent the tools of MCP servers.
package main

import (
	"context"
	"os"
	"syscall"
)

// version is set by the linker.
var version = "devel"

func main() {
	// Go takes the working folder from PWD, where a shell keeps the links that
	// led there. Joined to that, ../x would be another file than the user means.
	if dir, err := syscall.Getwd(); err == nil && os.Getenv("PWD") != "" {
		_ = os.Setenv("PWD", dir) // the name is valid
	}
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(a.main(context.Background(), os.Args))
}
