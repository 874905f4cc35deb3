package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/pibridge/pibridge/gateway"
	"github.com/pibridge/pibridge/gateway/driver"
	"github.com/pibridge/pibridge/gateway/store"
)

func (a *app) gatewayCommand() *cli.Command {
	return &cli.Command{
		Name:  "gateway",
		Usage: "run the gateway that starts child agents, for hosts and for pibridge sessions",
		Description: "It prints its URL and runs until it is interrupted. Each client needs a token.\n\n" +
			"Example:\n" +
			"  pibridge gateway &\n" +
			"  PIBRIDGE_CONFIG=$(pibridge sessions token) pibridge run",
		Flags: []cli.Flag{
			&cli.DurationFlag{Name: "idle", Value: gateway.DefaultIdle, Usage: "close an idle agent's process after `DURATION`; its thread stays"},
			&cli.BoolFlag{Name: "until-unused", Usage: "exit after that long with no session"},
			&cli.StringFlag{Name: "bury", Hidden: true},
		},
		Action: a.gateway,
	}
}

func (a *app) gateway(ctx context.Context, cmd *cli.Command) error {
	if cmd.Args().Present() || cmd.Duration("idle") <= 0 {
		return errors.New("gateway takes no arguments, and --idle must be above zero; see pibridge gateway --help")
	}
	if cmd.IsSet("bury") {
		folder, err := store.Home()
		if err != nil {
			return err
		}
		return gateway.Bury(folder, cmd.String("bury"))
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	// Whoever started it may stop reading. Unlike Ignore, Notify is not inherited by children.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	g, err := a.startGateway(cmd.Duration("idle"))
	if err != nil {
		return err
	}
	defer g.Close()
	if err := g.Share(); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, g.URL())
	if cmd.Bool("until-unused") {
		g.WaitUnused(ctx)
	} else {
		<-ctx.Done()
	}
	return nil
}

// sharedGateway returns the user's gateway, and starts one if none runs.
func sharedGateway(folder store.Folder) (string, error) {
	if id := folder.Shared(); id != "" {
		return id, nil
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	daemon := exec.Command(self, "gateway", "--until-unused")
	daemon.Dir, daemon.Env, daemon.SysProcAttr = "/", driver.Unmarked(os.Environ()), &syscall.SysProcAttr{Setsid: true}
	output, err := daemon.StdoutPipe()
	if daemon.Stderr = daemon.Stdout; err == nil {
		err = daemon.Start()
	}
	if err != nil {
		return "", fmt.Errorf("cannot start a gateway: %w", err)
	}
	defer output.Close()
	// It may also have lost a race with another, which serves as well.
	var said string
	for lines := bufio.NewScanner(output); lines.Scan() && !strings.HasPrefix(lines.Text(), "http://"); {
		said = strings.TrimPrefix(lines.Text(), "pibridge: ")
	}
	if id := folder.Shared(); id != "" {
		return id, nil
	}
	return "", fmt.Errorf("cannot start a gateway: %s", said)
}
