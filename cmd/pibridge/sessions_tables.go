package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/pibridge/pibridge/gateway/store"
	"github.com/pibridge/pibridge/schema"
)

// maxCell keeps a row of the tree on one line of a wide terminal, in characters.
const maxCell = 60

func (d *desk) list(context.Context) error {
	if d.cmd.Args().Present() {
		return fmt.Errorf("there is no command %q; see pibridge sessions --help", d.cmd.Args().First())
	}
	records, err := d.db.All()
	if err != nil {
		return err
	}
	var shown []store.Descriptor
	for _, tree := range store.Trees(records) {
		if d.cmd.Bool("all") || slices.ContainsFunc(tree, func(r store.Record) bool { return r.Status.Alive() }) {
			for i := range tree {
				shown = append(shown, tree[i].Descriptor)
			}
		}
	}
	switch {
	case d.cmd.Bool("json"):
		return d.printJSON(shown)
	case len(records) == 0:
		d.say("there are no sessions; pibridge run --orchestrator starts one")
	case len(shown) == 0:
		d.say("no session is running; --all shows those that have ended (%d)", len(records))
	default:
		return d.printTree(shown)
	}
	return nil
}

func (d *desk) printTree(sessions []store.Descriptor) error {
	lastChild := map[string]string{}
	for i := range sessions {
		lastChild[sessions[i].ParentID] = sessions[i].ID
	}
	rows := [][]string{{"SESSION", "LABEL", "AGENT", "ROLE", "STATUS", "TURNS", "TOKENS", "COST", "AGE", "ACTIVITY"}}
	indent := map[string]string{} // of a session's children
	for i := range sessions {
		s := &sessions[i]
		above, nested := indent[s.ParentID]
		branch, below := "", ""
		if nested && lastChild[s.ParentID] == s.ID {
			branch, below = "└─ ", "   "
		} else if nested {
			branch, below = "├─ ", "│  "
		}
		indent[s.ID] = above + below
		activity := cmp.Or(s.Activity, s.Reason)
		if s.Status == store.Running && s.TurnsCompleted > 0 {
			activity = cmp.Or(activity, "idle")
		}
		rows = append(rows, []string{
			above + branch + s.ID, cell(s.Label), cell(strings.TrimSuffix(s.Adapter+"/"+s.Profile, "/")), s.Role, string(s.Status),
			fmt.Sprint(s.TurnsCompleted), fmt.Sprint(s.TokensIn + s.TokensOut), dollars(s.CostUSD), age(time.Since(s.StartedAt)), cell(activity),
		})
	}
	return d.printRows(rows)
}

func (d *desk) printRows(rows [][]string) error {
	table := tabwriter.NewWriter(d.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// cell makes an agent's text one short line.
func cell(text string) string {
	runes := []rune(schema.Visible(strings.Join(strings.Fields(cmp.Or(text, "-")), " ")))
	if len(runes) > maxCell {
		return string(runes[:maxCell-1]) + "…"
	}
	return string(runes)
}

func dollars(amount float64) string { return fmt.Sprintf("$%.4f", amount) }

func age(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(0, d/time.Second))
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}

func (d *desk) usage(context.Context) error {
	records, err := d.db.All()
	if err != nil {
		return err
	}
	if d.cmd.Args().Present() {
		top, err := d.session(1)
		if err != nil {
			return err
		}
		within := map[string]bool{}
		records = slices.DeleteFunc(store.Arrange(records), func(r store.Record) bool {
			within[r.ID] = r.ID == top.ID || within[r.ParentID]
			return !within[r.ID]
		})
	}
	usage := store.Tally(records)
	if d.cmd.Bool("json") {
		return d.printJSON(usage)
	}
	if len(usage.Sessions) == 0 {
		d.say("no session has spent anything")
		return nil
	}
	var rows [][]string
	section := func(title string, lines ...store.Row) {
		rows = append(rows, []string{title, "TOKENS IN", "TOKENS OUT", "COST"})
		for _, line := range lines {
			if line.ID != "" && line.ID != line.Name {
				line.Name = line.ID + " " + line.Name
			}
			rows = append(rows, []string{cell(line.Name), fmt.Sprint(line.TokensIn), fmt.Sprint(line.TokensOut), dollars(line.CostUSD)})
		}
		rows = append(rows, nil)
	}
	section("SESSION", append(usage.Sessions, usage.Total)...)
	section("PROFILE", usage.Profiles...)
	section("MODEL", usage.Models...)
	return d.printRows(rows[:len(rows)-1])
}

func (d *desk) prune(context.Context) error {
	if err := d.arguments(0); err != nil {
		return err
	}
	pruned, err := d.db.Prune(time.Now().Add(-d.cmd.Duration("older-than")))
	d.say("deleted %s", schema.Count(pruned, "session"))
	return err
}
