package conn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/pibridge/pibridge/schema"
)

// maxIdlePages ends a list whose cursors keep changing while its pages bring
// nothing new. A few empty pages are normal for a server that filters late.
const maxIdlePages = 50

// The tools that stand for a server's resources. Their arguments are the
// params of their methods.
const (
	listResources = `{"name":"list_resources","description":"List this server's resources: documents and data that read_resource can read.",` +
		`"inputSchema":{"type":"object","properties":{"cursor":{"type":"string","description":"The nextCursor of the previous page."}}},` +
		`"annotations":{"readOnlyHint":true}}`
	readResource = `{"name":"read_resource","description":"Read one of this server's resources.",` +
		`"inputSchema":{"type":"object","properties":{"uri":{"type":"string","description":"The resource's URI."}},"required":["uri"]},` +
		`"annotations":{"readOnlyHint":true}}`
)

// Surface returns what the server offers now, less the tools that the entry
// leaves out. Each page of a list must come within the entry's StartupTimeout.
// Pi names are not set.
func (c *Conn) Surface(ctx context.Context) (schema.Server, error) {
	p := c.peer.Load()
	server := schema.Server{Name: c.entry.Name, Options: c.entry.Options, Instructions: p.instructions}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		server.Tools, err = c.listTools(ctx)
		return err
	})
	if p.capabilities.has("prompts") {
		group.Go(func() (err error) {
			server.Prompts, err = c.listPrompts(ctx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return schema.Server{}, c.explain(err)
	}
	if p.capabilities.has("resources") {
		c.addResourceTool(&server, schema.Tool{Name: "list_resources", Method: "resources/list", Definition: []byte(listResources)})
		c.addResourceTool(&server, schema.Tool{Name: "read_resource", Method: "resources/read", Definition: []byte(readResource)})
	}
	slices.SortFunc(server.Tools, func(a, b schema.Tool) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(server.Prompts, func(a, b schema.Prompt) int { return cmp.Compare(a.Name, b.Name) })
	return server, nil
}

// addResourceTool yields to a tool of the server's own with the same name.
func (c *Conn) addResourceTool(server *schema.Server, tool schema.Tool) {
	if c.entry.Includes(tool.Name) && !slices.ContainsFunc(server.Tools, func(t schema.Tool) bool { return t.Name == tool.Name }) {
		server.Tools = append(server.Tools, tool)
	}
}

func (c *Conn) listTools(ctx context.Context) ([]schema.Tool, error) {
	// A server that declares nothing at all has usually just forgotten to.
	declared := c.peer.Load().capabilities
	if !declared.has("tools") && (declared.has("prompts") || declared.has("resources")) {
		return nil, nil
	}
	tools, err := c.list(ctx, "tools", c.entry.Includes)
	if refusal, ok := errors.AsType[*ServerError](err); ok && (refusal.Code == codeMethodNotFound || !declared.has("tools")) {
		tools, err = nil, nil
	}
	if err == nil && c.usesMirrors() {
		c.keepMirrors(tools)
	}
	return tools, err
}

// listPrompts does not let a broken list of prompts cost a server its tools.
func (c *Conn) listPrompts(ctx context.Context) (prompts []schema.Prompt, err error) {
	items, err := c.list(ctx, "prompts", func(string) bool { return true })
	if _, ok := errors.AsType[*ServerError](err); ok {
		c.log("no prompts", []byte(err.Error()))
		return nil, nil
	}
	for _, item := range items {
		prompts = append(prompts, schema.Prompt{Name: item.Name, Definition: item.Definition})
	}
	return prompts, err
}

// A listing gathers the pages of one list.
type listing struct {
	kind   string
	wanted func(name string) bool
	items  []schema.Tool
	names  map[string]bool
	bytes  int
}

// list reads every page of the tools or the prompts.
func (c *Conn) list(ctx context.Context, kind string, wanted func(string) bool) ([]schema.Tool, error) {
	l := listing{kind: kind, wanted: wanted, names: map[string]bool{}}
	cursors := map[string]bool{"": true, `""`: true, "null": true}
	var params jsontext.Value
	for idle := 0; idle < maxIdlePages; idle++ {
		raw, err := c.request(ctx, kind+"/list", params, c.startupLimit(), nil)
		page, before := readObject(raw), len(l.names)
		if err == nil {
			err = c.addPage(&l, page[kind])
		}
		if err != nil {
			return nil, fmt.Errorf("listing its %s: %w", kind, err)
		}
		cursor := page["nextCursor"]
		if cursors[string(cursor)] {
			break
		}
		cursors[string(cursor)], params = true, encode(object{"cursor": cursor})
		if len(l.names) > before {
			idle = -1
		}
	}
	return l.items, nil
}

func (c *Conn) addPage(l *listing, page jsontext.Value) error {
	var definitions []jsontext.Value
	if page != nil && json.Unmarshal(page, &definitions, schema.Lenient()) != nil {
		return fmt.Errorf("the server's %q is not an array", l.kind)
	}
	for _, definition := range definitions {
		item, err := schema.NewTool(definition)
		if err != nil {
			item.Name = schema.ReadFields(definition).Name
		}
		if item.Name == "" || l.names[item.Name] {
			c.log("skipped a nameless or repeated definition", definition)
			continue
		}
		if l.names[item.Name] = true; len(l.names) > schema.MaxTools {
			return fmt.Errorf("the server has more than %d %s, which is the limit", schema.MaxTools, l.kind)
		}
		if !l.wanted(item.Name) {
			continue
		}
		if err != nil {
			return err
		}
		if l.bytes += len(definition); l.bytes > maxMessageBytes {
			return fmt.Errorf("the definitions are past the limit of %d MiB in all", maxMessageBytes>>20)
		}
		l.items = append(l.items, item)
	}
	return nil
}
