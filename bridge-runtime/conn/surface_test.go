package conn_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/bridge-runtime/conn"
	"github.com/pibridge/pibridge/fixtures/faulty"
	"github.com/pibridge/pibridge/schema"
)

func offering(t *testing.T, tools string, options faulty.Options) config.Entry {
	options.Surface = filepath.Join(t.TempDir(), "surface.json")
	if err := os.WriteFile(options.Surface, []byte(`{"tools":[`+tools+`]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	entry, _ := faultyOver(t, "stdio", options)
	return entry
}

func TestEveryToolOnce(t *testing.T) {
	const first = `{"name":"b","inputSchema":{"properties":{"z":{"const":9007199254740993},"a":{}}}}`
	const tools = first + `,{"name":"c"},{"name":"b"},null,{"title":"nameless"},{"name":"read_resource"},{"name":"a"}`
	for _, c := range []struct {
		options faulty.Options
		want    string
	}{
		{faulty.Options{PageSize: 1}, "a b c read_resource"},
		{faulty.Options{PageSize: 2, LastCursor: "same"}, "a b c read_resource"},
		{faulty.Options{PageSize: 2, LastCursor: "empty"}, "a b c read_resource"},
		{faulty.Options{Capabilities: `{}`}, "a b c read_resource"},
		{faulty.Options{Capabilities: `{"tools":{},"resources":{},"logging":7}`}, "a b c list_resources read_resource"},
		{faulty.Options{Capabilities: `{"prompts":{}}`, Hang: "tools/list"}, ""},
	} {
		server, names := surface(t, dial(t, offering(t, tools, c.options), conn.Options{}))
		if names != c.want {
			t.Errorf("%+v: %s", c.options, names)
		} else if names != "" && (string(server.Tools[1].Definition) != first || server.Tools[len(server.Tools)-1].Method != "") {
			t.Errorf("%+v: %s", c.options, server.Tools)
		}
	}
}

func TestSurfaceLimits(t *testing.T) {
	var many strings.Builder
	for i := range schema.MaxTools {
		fmt.Fprintf(&many, `{"name":"t%d"},`, i)
	}
	_, err := dial(t, offering(t, many.String()+`{"name":"last"}`, faulty.Options{}), conn.Options{}).Surface(t.Context())
	has(t, err, "more than 20000 tools")

	entry := offering(t, `{"name":"a"},{"name":"huge","description":"`+strings.Repeat("x", schema.MaxDefinitionBytes)+`"}`, faulty.Options{})
	_, err = dial(t, entry, conn.Options{}).Surface(t.Context())
	has(t, err, `"huge"`, "past the limit")
	entry.ExcludeTools = []string{"huge"}
	if _, names := surface(t, dial(t, entry, conn.Options{})); names != "a" {
		t.Errorf("got %s", names)
	}

	entry, _ = faultyOver(t, "http", faulty.Options{Hang: "tools/list", Capabilities: `{"tools":{},"experimental":{"x":{"v":1}}}`})
	entry.StartupTimeout = 2 * time.Second
	c := dial(t, entry, conn.Options{})
	has(t, c.Experimental()["x"], `{"v":1}`)
	_, err = c.Surface(t.Context())
	has(t, err, "listing its tools", "startupTimeout")
}
