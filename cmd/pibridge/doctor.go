package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/urfave/cli/v3"
	"golang.org/x/mod/semver"

	"github.com/pibridge/pibridge/bridge-runtime/home"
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
	e.programs(ctx, cmd.String("out"))
	state, stateErr := home.State()
	cache, cacheErr := home.Cache()
	e.report("folders", state+", "+cache, errors.Join(stateErr, cacheErr))
	e.project(ctx, cmd)
	if e.failed {
		return exitStatus(1)
	}
	return nil
}

func (e *examination) programs(ctx context.Context, out string) {
	found, err := programVersion(ctx, "node", oldestNode, "pi needs Node.js "+oldestNode+" or later; install it and put it on PATH")
	e.report("Node", found, err)
	found, err = programVersion(ctx, cmp.Or(os.Getenv("PIBRIDGE_PI"), "pi"), oldestPi,
		"run "+installPi+", or name pi's program in PIBRIDGE_PI")
	e.report("pi", found, err)
	found, err = shimProgram(ctx, out)
	e.report("pibridge", found, err)
}

// shimProgram describes the pibridge that a generated extension would start.
func shimProgram(ctx context.Context, out string) (string, error) {
	const fix = "a generated extension needs pibridge on PATH, or named in PIBRIDGE_BIN"
	program := cmp.Or(os.Getenv("PIBRIDGE_BIN"), "pibridge")
	if _, err := exec.LookPath(program); err != nil {
		if built, _ := fs.Glob(os.DirFS(out), "bin/shim-*"); len(built) > 0 {
			return "not needed, as " + out + " has a built shim", nil
		}
	}
	path, output, err := askVersion(ctx, program, fix)
	if err != nil {
		return "", err
	}
	found, ok := strings.CutPrefix(strings.TrimSpace(output), "pibridge version ")
	if !ok {
		return "", fmt.Errorf("%s is not pibridge; %s", path, fix)
	}
	return found + " (" + path + ")", nil
}

func askVersion(ctx context.Context, program, fix string) (path, output string, err error) {
	if path, err = exec.LookPath(program); err != nil {
		return "", "", fmt.Errorf("%s was not found; %s", program, fix)
	}
	ctx, cancel := context.WithTimeout(ctx, versionWait)
	defer cancel()
	ask := exec.CommandContext(ctx, path, "--version")
	ask.WaitDelay = time.Second
	printed, err := ask.CombinedOutput()
	if err != nil {
		return "", "", fmt.Errorf("%s --version failed (%w): %s; %s", path, err, summary(string(printed)), fix)
	}
	return path, string(printed), nil
}

func programVersion(ctx context.Context, program, oldest, fix string) (string, error) {
	path, output, err := askVersion(ctx, program, fix)
	if err != nil {
		return "", err
	}
	found := regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(output)
	switch {
	case found == "":
		return "", fmt.Errorf("%s --version printed no version; %s", path, fix)
	case semver.Compare("v"+found, "v"+oldest) < 0:
		return "", fmt.Errorf("%s is %s, older than %s; %s", path, found, oldest, fix)
	}
	return found + " (" + path + ")", nil
}
