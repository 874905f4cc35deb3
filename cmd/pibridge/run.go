package main

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/pibridge/pibridge/generator"
)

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
	self, err := os.Executable()
	if err != nil {
		return err
	}
	session := generator.Session{
		Extension: cmd.String("extension"),
		Files:     cmd.StringSlice("config"),
		Config:    os.Getenv("PIBRIDGE_CONFIG"),
		Args:      cmd.Args().Slice(),
	}
	if os.Getenv("PIBRIDGE_BIN") == "" {
		session.Bridge = self
	}
	if orchestrates(cmd) {
		return a.orchestrate(cmd, session)
	}
	return session.Exec()
}
