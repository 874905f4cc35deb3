package conn_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pibridge/pibridge/bridge-runtime/conn"
	"github.com/pibridge/pibridge/fixtures/harness"
)

func TestTemplatesJoinTheFirstPageOfResources(t *testing.T) {
	overEach(t, "modern classic", func(t *testing.T, kind string) {
		server := sdkServer(kind == "modern") // with two items to a page
		for i := range 3 {
			server.AddResource(&mcp.Resource{Name: "note", URI: fmt.Sprint("note://", i)}, nil)
			server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "row", URITemplate: fmt.Sprintf("table://%d/{row}", i)}, nil)
		}
		var broken atomic.Bool
		server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
				if broken.Load() && method == "resources/templates/list" {
					return nil, errors.New("no templates today")
				}
				return next(ctx, method, request)
			}
		})
		handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
		var log trace
		c := dial(t, load(t, harness.Entry{"url": serve(t, handler.ServeHTTP).URL}), conn.Options{Log: log.logger()})
		list := func(params string) string {
			t.Helper()
			page, err := c.Call(t.Context(), "resources/list", []byte(params), conn.Hooks{})
			if err != nil {
				t.Fatal(err)
			}
			return string(page)
		}

		first := list(`{}`)
		has(t, first, "note://0", "note://1", "!note://2", "table://0/{row}", "table://1/{row}", "table://2/{row}")
		cursor := harness.Event{Raw: []byte(first)}.Text("nextCursor")
		has(t, list(fmt.Sprintf(`{"cursor":%q}`, cursor)), "note://2", "!table://")

		server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "huge", URITemplate: "zoo://{x}", Description: strings.Repeat("x", 4<<20)}, nil)
		has(t, list(`{}`), "table://2/{row}", "!zoo://")
		broken.Store(true)
		has(t, list(`{}`), "note://0", "!resourceTemplates")
		has(t, log.String(), "past 4 MiB", "no templates today")
	})
}
