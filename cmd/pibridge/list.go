package main

import (
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v3"

	"github.com/pibridge/pibridge/generator"
	"github.com/pibridge/pibridge/schema"
	"github.com/pibridge/pibridge/schema/declare"
)

const (
	// bytesPerToken is the usual rough figure for English and JSON.
	bytesPerToken = 4
	summaryLength = 72
)

func (a *app) listCommand() *cli.Command {
	return &cli.Command{
		Name:        "list",
		Usage:       "show the servers' tools, their size, and how their schemas are rewritten",
		Description: "Example:\n  pibridge list --config servers.json",
		Flags:       []cli.Flag{configFlag(), &cli.BoolFlag{Name: "json", Usage: "print JSON"}},
		Action:      a.list,
	}
}

type listing struct {
	Version int            `json:"version"`
	Servers []listedServer `json:"servers"`
}

type listedServer struct {
	Name   string       `json:"name"`
	Bytes  int          `json:"bytes"`
	Tokens int          `json:"estimatedTokens"`
	Tools  []listedTool `json:"tools"`
	// Prompts are slash commands.
	Prompts []declare.Prompt `json:"prompts"`
}

type listedTool struct {
	Name        string          `json:"name"`
	PiName      string          `json:"piName"`
	Description string          `json:"description"`
	Exposure    schema.Exposure `json:"exposure"`
	Bytes       int             `json:"bytes"`
	Rewrites    []string        `json:"rewrites"`
	Warnings    []string        `json:"warnings"`
}

func (a *app) list(ctx context.Context, cmd *cli.Command) error {
	if err := noArguments(cmd); err != nil {
		return err
	}
	entries, err := a.entries(cmd)
	if err != nil {
		return err
	}
	for i := range entries {
		entries[i].ShareSession = false // a gateway is never locked, but is listed
	}
	surface, err := a.discover(ctx, entries, generator.DiscoverOptions{})
	if err != nil {
		return err
	}
	l := listing{Version: 1}
	for _, server := range surface.Servers {
		l.Servers = append(l.Servers, listed(server))
	}
	if cmd.Bool("json") {
		return a.printJSON(l)
	}
	if len(l.Servers) == 0 {
		a.say("the config has no enabled server")
	}
	return a.printListing(l)
}

func listed(server schema.Server) listedServer {
	tools := make(map[string]schema.Tool, len(server.Tools))
	for _, tool := range server.Tools {
		tools[tool.PiName] = tool
	}
	declared := declare.Of(server)
	l := listedServer{Name: server.Name, Bytes: len(server.Instructions), Prompts: declared.Prompts}
	for _, tool := range declared.Tools {
		if err := declare.NewCaller(tools[tool.Name]).Unchecked; err != nil {
			tool.Warnings = append(tool.Warnings, "its arguments are not validated: "+err.Error())
		}
		l.Bytes += tool.Size()
		l.Tools = append(l.Tools, listedTool{
			tools[tool.Name].Name, tool.Name, tool.Description, tool.Exposure, tool.Size(), tool.Rewrites, tool.Warnings,
		})
	}
	l.Tokens = (l.Bytes + bytesPerToken - 1) / bytesPerToken
	return l
}

func (a *app) printListing(l listing) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for i, server := range l.Servers {
		if i > 0 {
			fmt.Fprintln(table)
		}
		fmt.Fprintf(table, "%s: %s, %d bytes, about %d tokens\n",
			oneLine(server.Name), schema.Count(len(server.Tools), "tool"), server.Bytes, server.Tokens)
		for _, tool := range server.Tools {
			if tool.Exposure != schema.Direct {
				tool.Description = "(" + string(tool.Exposure) + ") " + tool.Description
			}
			fmt.Fprintf(table, "  %s\t%s\n", tool.PiName, summary(tool.Description))
			if len(tool.Rewrites) > 0 {
				fmt.Fprintf(table, "\t  rewritten: %s\n", oneLine(strings.Join(tool.Rewrites, "; ")))
			}
			for _, warning := range tool.Warnings {
				fmt.Fprintf(table, "\t  warning: %s\n", oneLine(warning))
			}
		}
		for _, prompt := range server.Prompts {
			fmt.Fprintf(table, "  /%s\t%s\n", prompt.Name, summary(prompt.Description))
		}
	}
	return table.Flush()
}

func oneLine(text string) string { return schema.Visible(strings.Join(strings.Fields(text), " ")) }

func summary(text string) string {
	if letters := []rune(oneLine(text)); len(letters) > summaryLength {
		return string(letters[:summaryLength-1]) + "…"
	}
	return oneLine(text)
}
