// Package bridge is what an emitted shim calls. The shim relays pi's tool calls
// to MCP servers; the folders below this one hold its parts.
package bridge

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/pibridge/pibridge/bridge-runtime/relay"
)

// SupportsShimVersion1 is referred to by emitted shims, so that one which needs
// a newer runtime fails to compile.
const SupportsShimVersion1 = true

// A Route sends the pi tool Name to a server's Tool.
type Route struct{ Name, Server, Tool string }

// Main serves the extension on standard input and output until that closes or
// a signal arrives, and returns the exit status. A built shim passes its
// routes, and then serves no other locked tool; nil takes them from the lock.
func Main(routes []Route) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	// Unhandled, a write to a pi that has died would end us before our servers.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	var options relay.Options
	if routes != nil {
		built := make(map[Route]bool, len(routes))
		for _, route := range routes {
			built[route] = true
		}
		options.Routes = func(name, server, tool string) bool { return built[Route{name, server, tool}] }
	}
	// A call is a few microseconds of work between waits. On one thread, with
	// polled streams, it passes from goroutine to goroutine and wakes no other.
	runtime.GOMAXPROCS(1)
	if err := relay.Serve(ctx, polled(os.Stdin), polled(os.Stdout), options); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 2
	}
	return 0
}

// polled returns a socket as a file that Go's poller serves. Node gives its
// children sockets. Anything else may be shared, and keeps its mode.
func polled(file *os.File) *os.File {
	info, err := file.Stat()
	if err != nil || info.Mode()&os.ModeSocket == 0 || syscall.SetNonblock(int(file.Fd()), true) != nil {
		return file
	}
	return os.NewFile(file.Fd(), file.Name())
}
