package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v3"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/bridge-runtime/conn"
	"github.com/pibridge/pibridge/bridge-runtime/result"
	"github.com/pibridge/pibridge/schema"
	"github.com/pibridge/pibridge/schema/declare"
)

const (
	// maxArguments is the limit on any message.
	maxArguments = 256 << 20
	// keptOfLongName is how much of a pi name is left before its hash.
	keptOfLongName = 55
)

func (a *app) callCommand() *cli.Command {
	return &cli.Command{
		Name:      "call",
		Usage:     "call one tool, and print what the model would see",
		ArgsUsage: "mcp__SERVER__TOOL [JSON|-]",
		Description: "It exits 1 if the tool reports an error.\n\n" +
			"Example:\n  pibridge call --config servers.json mcp__everything__get_sum '{\"a\":2,\"b\":3}'",
		Flags:  []cli.Flag{configFlag(), &cli.BoolFlag{Name: "json", Usage: "print the server's whole result"}},
		Action: a.call,
	}
}

func (a *app) call(ctx context.Context, cmd *cli.Command) error {
	arguments, err := a.callArguments(cmd)
	if err != nil {
		return err
	}
	entries, err := a.entries(cmd)
	if err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	c, tool, err := a.findTool(ctx, entries, cmd.Args().First())
	if err != nil {
		return err
	}
	defer c.Close()

	caller := declare.NewCaller(tool)
	if caller.Unchecked != nil {
		a.say("warning: the arguments of %s are not validated: %v", tool.PiName, caller.Unchecked)
	}
	params, err := caller.Params(arguments)
	if err != nil {
		return err
	}
	raw, err := c.Call(ctx, caller.Method, params, conn.Hooks{Progress: func(p conn.Progress) {
		if isTerminal(a.stderr) && p.Message != "" {
			a.say("%s", p.Message)
		}
	}})
	if _, refused := errors.AsType[*conn.ServerError](err); refused {
		a.say("%s: %v", tool.PiName, err)
		return exitStatus(1)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", tool.PiName, err)
	}
	return a.printResult(caller.Method, raw, cmd.Bool("json"))
}

func (a *app) callArguments(cmd *cli.Command) (jsontext.Value, error) {
	text := []byte(cmd.Args().Get(1))
	switch {
	case cmd.NArg() == 0 || cmd.NArg() > 2:
		return nil, errors.New("call takes a tool's name and its arguments as one quoted JSON object; see pibridge call --help")
	case cmd.NArg() == 1:
		return jsontext.Value("{}"), nil
	case string(text) == "-" && slices.Contains(cmd.StringSlice("config"), "-"):
		return nil, errors.New("the config and the arguments cannot both come from standard input")
	case string(text) == "-":
		read, err := io.ReadAll(io.LimitReader(a.stdin, maxArguments+1))
		if len(read) > maxArguments {
			return nil, errors.New("the arguments are past the limit of 256 MiB")
		}
		if err == nil {
			text, err = schema.DecodeText(read)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the arguments: %w", err)
		}
	}
	arguments := jsontext.Value(bytes.TrimSpace(text))
	if err := arguments.Format(schema.Lenient()); err != nil || arguments.Kind() != '{' {
		return nil, errors.Join(errors.New(`the arguments must be one JSON object, as in '{"path":"notes.txt"}'`), err)
	}
	return arguments, nil
}

// findTool connects only to the servers whose tools could have this name.
func (a *app) findTool(ctx context.Context, entries []config.Entry, piName string) (*conn.Conn, schema.Tool, error) {
	var surface schema.Surface
	conns := map[string]*conn.Conn{}
	defer func() {
		for _, c := range conns {
			_ = c.Close() // it was only asked for its tools
		}
	}()
	for _, entry := range entries {
		prefix := schema.Namespace(entry.Name) + "__"
		if !strings.HasPrefix(piName, prefix[:min(len(prefix), keptOfLongName)]) {
			continue
		}
		c, err := conn.Dial(ctx, entry, conn.Options{Log: a.log()})
		var server schema.Server
		if err == nil {
			conns[entry.Name] = c
			server, err = c.Surface(ctx)
		}
		if err != nil {
			return nil, schema.Tool{}, fmt.Errorf("server %q: %w", entry.Name, err)
		}
		surface.Servers = append(surface.Servers, server)
	}
	surface.Arrange(nil)
	for _, server := range surface.Servers {
		if i := slices.IndexFunc(server.Tools, func(t schema.Tool) bool { return t.PiName == piName }); i >= 0 {
			c := conns[server.Name]
			delete(conns, server.Name)
			return c, server.Tools[i], nil
		}
	}
	return nil, schema.Tool{}, fmt.Errorf("there is no tool %q; pibridge list shows their names", piName)
}

func (a *app) printResult(method string, raw jsontext.Value, asJSON bool) error {
	var store result.Store
	defer store.Wait()
	shaped := store.Shape(method, raw)
	var out strings.Builder
	for _, block := range shaped.Content {
		switch {
		case block.Type == "image":
			fmt.Fprintf(&out, "[an %s image; --json prints its data]\n", block.MimeType)
		case isTerminal(a.stdout):
			fmt.Fprintln(&out, schema.Visible(strings.TrimSuffix(strings.ReplaceAll(block.Text, "\r\n", "\n"), "\n")))
		default:
			fmt.Fprintln(&out, strings.TrimSuffix(block.Text, "\n"))
		}
	}
	var err error
	if asJSON {
		err = a.printJSON(raw)
	} else {
		_, err = io.WriteString(a.stdout, out.String())
	}
	if err == nil && shaped.IsError {
		return exitStatus(1)
	}
	return err
}
