package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"

	"github.com/urfave/cli/v3"

	"github.com/pibridge/pibridge/generator"
)

// maxHops is how many runs may lead to one another. A few do when an agent
// starts one from its shell.
const maxHops = 8

func (a *app) runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "start pi with the servers' tools",
		ArgsUsage: "[-- PI_ARGS...]",
		Description: "The terminal, the streams, signals and the exit status are pi's. With no servers it is plain pi.\n\n" +
			"Examples:\n" +
			"  pibridge run --config servers.json\n" +
			"  PIBRIDGE_CONFIG='[{\"name\":\"docs\",\"transport\":\"stdio\",\"ref\":\"docs-server\"}]' pibridge run -- --mode rpc",
		Flags: []cli.Flag{
			configFlag(),
			&cli.StringFlag{Name: "extension", Usage: "hold the lock of the generated folder `DIR`", TakesFile: true},
			orchestratorFlag(),
			orchestratorJSONFlag(),
		},
		Action: a.run,
	}
}

func (a *app) run(_ context.Context, cmd *cli.Command) error {
	if slices.Contains(cmd.StringSlice("config"), "-") {
		return errors.New("run leaves standard input to pi; put the servers in PIBRIDGE_CONFIG, not --config -")
	}
	if err := countHop(); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	session := generator.Session{
		Extension: cmd.String("extension"),
		Files:     configPaths(cmd),
		Config:    os.Getenv("PIBRIDGE_CONFIG"),
		Args:      cmd.Args().Slice(),
	}
	if isPipe(session.Config) { // which can be read only once, as Session knows of its files
		session.Files, session.Config = append(session.Files, session.Config), ""
	}
	if os.Getenv("PIBRIDGE_BIN") == "" {
		session.Bridge = self
	}
	if orchestrates(cmd) && !generator.IsPiCommand(session.Args) {
		return a.orchestrate(cmd, session)
	}
	return session.Exec()
}

// countHop stops the loop of a pi that is a wrapper around pibridge run. The
// extension clears both variables, so real pi has not come in between if
// PIBRIDGE_RUN is set. A run with no servers has no extension, and is counted.
func countHop() error {
	hops, _ := strconv.Atoi(os.Getenv("PIBRIDGE_HOPS"))
	if hops >= maxHops || os.Getenv("PIBRIDGE_RUN") != "" {
		return errors.New("the pi that run started is itself pibridge run; name the real pi's program in PIBRIDGE_PI")
	}
	return os.Setenv("PIBRIDGE_HOPS", strconv.Itoa(hops+1))
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&os.ModeNamedPipe != 0
}
