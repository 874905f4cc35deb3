package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v3"
	"golang.org/x/mod/semver"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/bridge-runtime/home"
	"github.com/pibridge/pibridge/bridge-runtime/signin"
	"github.com/pibridge/pibridge/generator"
	"github.com/pibridge/pibridge/schema"
)

const (
	oldestPi    = "0.80.3"
	oldestNode  = "22.19.0"
	installPi   = "npm install -g @earendil-works/pi-coding-agent"
	versionWait = 30 * time.Second
)

func (a *app) doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "check pi, Node, the config, each server and the generated output",
		Description: "Each failure comes with its fix. It exits 1 if there is one.\n\n" +
			"Example:\n  pibridge doctor --config servers.json",
		Flags: []cli.Flag{
			configFlag(),
			&cli.StringFlag{Name: "out", Value: defaultOut, Usage: "check the generated folder `DIR`", TakesFile: true},
		},
		Action: a.doctor,
	}
}

// An examination prints one line for each thing that it checks.
type examination struct {
	*app
	failed bool
}

func (e *examination) report(subject, found string, err error) {
	verdict := "ok  "
	if err != nil {
		verdict, found, e.failed = "FAIL", err.Error(), true
	}
	fmt.Fprintln(e.stdout, schema.Visible(verdict+" "+subject+": "+strings.ReplaceAll(found, "\n", "\n     ")))
}

func (a *app) doctor(ctx context.Context, cmd *cli.Command) error {
	if err := noArguments(cmd); err != nil {
		return err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	e := &examination{app: a}
	e.programs(ctx)
	state, stateErr := home.State()
	cache, cacheErr := home.Cache()
	e.report("folders", state+", "+cache, errors.Join(stateErr, cacheErr))
	e.project(ctx, cmd)
	if e.failed {
		return exitStatus(1)
	}
	return nil
}

func (e *examination) programs(ctx context.Context) {
	found, err := programVersion(ctx, "node", oldestNode, "pi needs Node.js "+oldestNode+" or later; install it and put it on PATH")
	e.report("Node", found, err)
	found, err = programVersion(ctx, cmp.Or(os.Getenv("PIBRIDGE_PI"), "pi"), oldestPi,
		"run "+installPi+", or name pi's program in PIBRIDGE_PI")
	e.report("pi", found, err)
	path, err := exec.LookPath(cmp.Or(os.Getenv("PIBRIDGE_BIN"), "pibridge"))
	if err != nil {
		err = fmt.Errorf("a generated extension would not find it (%w); put it on PATH, or name it in PIBRIDGE_BIN", err)
	}
	e.report("pibridge", version+" ("+path+")", err)
}

func programVersion(ctx context.Context, program, oldest, fix string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("%s was not found; %s", program, fix)
	}
	ctx, cancel := context.WithTimeout(ctx, versionWait)
	defer cancel()
	ask := exec.CommandContext(ctx, path, "--version")
	ask.WaitDelay = time.Second
	output, err := ask.CombinedOutput()
	found := regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(string(output))
	switch {
	case err != nil:
		return "", fmt.Errorf("%s --version failed (%w): %s; %s", path, err, summary(string(output)), fix)
	case found == "":
		return "", fmt.Errorf("%s --version printed no version; %s", path, fix)
	case semver.Compare("v"+found, "v"+oldest) < 0:
		return "", fmt.Errorf("%s is %s, older than %s; %s", path, found, oldest, fix)
	}
	return found + " (" + path + ")", nil
}

// project checks the config, its servers, and what was generated from them.
func (e *examination) project(ctx context.Context, cmd *cli.Command) {
	out := cmd.String("out")
	files, err := e.configFiles(cmd)
	if err != nil {
		if files, _ = generator.Recorded(out); len(files) > 0 { // the extension knows its config
			err = nil
		}
	}
	var entries []config.Entry
	if err == nil {
		entries, err = e.load(files)
	}
	e.report("config", schema.Count(len(entries), "server"), err)
	if err != nil {
		return
	}
	live, unreachable := e.servers(ctx, entries)
	if _, err := os.Stat(filepath.Join(out, schema.LockFile)); err == nil || cmd.IsSet("out") {
		e.report("output", out+" is current", current(out, files, live, unreachable))
	}
}

func (e *examination) servers(ctx context.Context, entries []config.Entry) (live []schema.Server, unreachable []string) {
	surfaces, failures := make([]schema.Surface, len(entries)), make([]error, len(entries))
	options := generator.DiscoverOptions{Log: e.log()}
	var all sync.WaitGroup
	for i, entry := range entries {
		entry.ShareSession = false // a gateway is never locked, but is checked
		all.Go(func() { surfaces[i], failures[i] = generator.Discover(ctx, []config.Entry{entry}, options) })
	}
	all.Wait()
	for i, entry := range entries {
		subject := "server " + entry.Name
		if failures[i] != nil {
			e.report(subject, "", cmp.Or(errors.Unwrap(failures[i]), failures[i]))
			unreachable = append(unreachable, entry.Name)
		} else {
			server := surfaces[i].Servers[0]
			e.report(subject, schema.Count(len(server.Tools), "tool"), nil)
			if !entry.ShareSession {
				live = append(live, server)
			}
		}
		e.signIn(entry)
	}
	return live, unreachable
}

// signIn reports a stored sign-in. A missing one shows as the server's failure.
func (e *examination) signIn(entry config.Entry) {
	state, err := signin.Status(entry)
	if state == signin.Expired || state == signin.NeedsScope {
		err = fmt.Errorf("%s; %s", state, signin.Advice(entry))
	}
	if err != nil || state != signin.Unused && state != signin.SignedOut {
		e.report("sign-in "+entry.Name, string(state), err)
	}
}

// current returns an error if generate would change the folder out. A server
// that could not be asked counts as unchanged.
func current(out string, configFiles []string, live []schema.Server, unreachable []string) error {
	lock, err := previousLock(out)
	if err != nil {
		return err
	}
	surface := schema.Surface{Servers: live}
	for i, server := range live {
		if locked := lock.Server(server.Name); locked != nil {
			live[i].OnDrift = locked.OnDrift
		}
	}
	for _, name := range unreachable {
		if locked := lock.Server(name); locked != nil {
			surface.Servers = append(surface.Servers, *locked)
		}
	}
	surface.Arrange(nil)
	recorded, err := generator.RelativeTo(out, configFiles)
	if err != nil {
		return err
	}
	files, err := generator.Render(surface, recorded)
	if err != nil {
		return err
	}
	if stale := files.Stale(out); len(stale) > 0 {
		return fmt.Errorf("%s is out of date (%s); see why with pibridge generate --check, and update it with pibridge generate",
			out, strings.Join(stale, ", "))
	}
	return nil
}
