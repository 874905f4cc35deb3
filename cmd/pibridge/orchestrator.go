package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/gateway"
	"github.com/pibridge/pibridge/gateway/store"
	"github.com/pibridge/pibridge/generator"
)

// stopGrace is how long a root that `sessions stop` has asked to end may take.
const stopGrace = 3 * time.Second

func orchestratorFlag() cli.Flag {
	return &cli.BoolFlag{Name: "orchestrator", Usage: "let the agent start and supervise child agents"}
}

func orchestratorJSONFlag() cli.Flag {
	return &cli.StringFlag{
		Name:  "orchestrator-json",
		Usage: "the same, with limits as `JSON`: {\"tools\":[...],\"maxDepth\":3,\"maxChildren\":8,\"maxTotal\":256}",
	}
}

func orchestrates(cmd *cli.Command) bool {
	return cmd.Bool("orchestrator") || cmd.IsSet("orchestrator-json")
}

func rootLimits(cmd *cli.Command) (store.Limits, error) {
	return gateway.RootLimits(cmd.String("orchestrator-json"), os.Getenv(gateway.DepthVariable))
}

// nameIsFree refuses a server that the gateway's entry would replace.
func nameIsFree(entries []config.Entry) error {
	if i := slices.IndexFunc(entries, func(e config.Entry) bool { return e.Name == gateway.Name }); i >= 0 {
		return fmt.Errorf("%s has a server named %q, which is the embedded gateway's name; rename it, or leave out --orchestrator",
			entries[i].Source, gateway.Name)
	}
	return nil
}

// orchestrate runs pi beside a gateway that lives as long as it does.
func (a *app) orchestrate(cmd *cli.Command, session generator.Session) error {
	limits, err := rootLimits(cmd)
	if err != nil {
		return err
	}
	// Read once and handed on as entries, since a file may be a pipe.
	if slices.ContainsFunc(session.Files, func(file string) bool { return !isRegular(file) }) {
		if session.Entries, err = a.load(session.Files); err != nil {
			return err
		}
		session.Files, session.Config = nil, ""
	}
	loaded, err := config.Load(config.Sources{Files: session.Files, Inline: session.Config})
	if err = errors.Join(err, nameIsFree(append(loaded.Entries, session.Entries...))); err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	g, err := a.startGateway(gateway.DefaultIdle)
	if err != nil {
		return err
	}
	root := g.Host(limits, store.Sources{Files: session.Files, Dir: dir}, session.Args)
	session.Entries, session.Args, session.Env = append(session.Entries, root.Entry), root.Args, root.Mark(os.Environ())
	status, err := supervise(session, root)
	g.Close()
	if err != nil {
		return err
	}
	return endLike(status)
}

func isRegular(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular()
}

// supervise runs pi to its end. pi stays in this process group, so it has the
// terminal and its job control, and is passed the signals that are sent here.
func supervise(session generator.Session, root *gateway.Root) (syscall.WaitStatus, error) {
	pi, release, err := session.Command()
	if err != nil {
		return 0, err
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	pi.Stdin, pi.Stdout, pi.Stderr = os.Stdin, os.Stdout, os.Stderr
	err = pi.Start()
	release()
	if err != nil {
		return 0, fmt.Errorf("cannot start pi: %w", err)
	}
	go func() {
		for received := range signals {
			_ = pi.Process.Signal(received)
		}
	}()
	defer context.AfterFunc(root.Started(pi.Process.Pid), func() {
		_ = pi.Process.Signal(syscall.SIGTERM)
		time.AfterFunc(stopGrace, func() { _ = pi.Process.Kill() })
	})()
	if err := pi.Wait(); pi.ProcessState == nil {
		return 0, err
	}
	status, _ := pi.ProcessState.Sys().(syscall.WaitStatus)
	root.Ended(status.Signaled())
	return status, nil
}

// endLike ends this process as pi ended. A shell stops a script only if the
// command itself died of SIGINT.
func endLike(status syscall.WaitStatus) error {
	if !status.Signaled() {
		return exitStatus(status.ExitStatus())
	}
	// Go answers the other signals with a stack dump, or not at all.
	if slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL}, status.Signal()) {
		signal.Reset(status.Signal())
		_ = syscall.Kill(os.Getpid(), status.Signal())
		time.Sleep(time.Second) // another thread may be the one that takes it
	}
	return exitStatus(128 + int(status.Signal()))
}

func (a *app) startGateway(idle time.Duration) (*gateway.Gateway, error) {
	folder, err := store.Home()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return gateway.Start(gateway.Options{
		Folder: folder, Idle: idle, Log: a.log(), Warden: []string{self, "gateway", "--bury"},
		Pi: func(l gateway.Launch) (*exec.Cmd, func(), error) {
			return generator.Session{
				Extension: l.Extension, Entries: l.Entries, Tools: l.Tools, Unwatched: true,
				Pi: l.Pi, Bridge: self, Args: l.Args, Dir: l.Dir, Env: l.Env,
			}.Command()
		},
	})
}
