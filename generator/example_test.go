package generator_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/generator"
)

// A host generates an extension for the servers that it injects.
func Example() {
	server := ticketServer()
	defer server.Close()
	dir, err := os.MkdirTemp("", "extension")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	injected := fmt.Sprintf(`{"mcpServers": {"tickets": {"url": %q}}}`, server.URL)
	servers, err := config.Load(config.Sources{Inline: injected})
	check(err)
	surface, err := generator.Discover(context.Background(), servers.Entries, generator.DiscoverOptions{})
	check(err)
	files, err := generator.Render(surface, nil)
	check(err)
	check(files.Write(dir))

	// generator.Session{Extension: dir, Config: injected}.Command() now gives the pi to start.
	fmt.Println(surface.Servers[0].Tools[0].PiName)
	fmt.Println("stale files:", len(files.Stale(dir)))
	// Output:
	// mcp__tickets__close_ticket
	// stale files: 0
}

func ticketServer() *httptest.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "tickets"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "close-ticket"},
		func(context.Context, *mcp.CallToolRequest, struct{ ID int }) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{}, nil, nil
		})
	return httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
