package generator

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/sys/unix"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/bridge-runtime/relay"
	"github.com/pibridge/pibridge/schema"
)

// maxVariable is the longest environment variable that Linux passes on.
const maxVariable = 128<<10 - 1

// A Session describes one pi and its servers. All fields are optional.
type Session struct {
	// Extension is a generated folder. Without one, no server is locked.
	Extension string
	// Files, Config (the value of PIBRIDGE_CONFIG) and Entries describe the
	// servers. For a name that is in several, the last wins.
	Files   []string
	Config  string
	Entries []config.Entry
	// Tools, if not nil, names the only bridged tools that may exist. A * in a
	// name stands for anything.
	Tools []string
	// Unwatched leaves out the agents panel, for a pi that no person looks at.
	Unwatched bool

	// Pi is pi's command and leading arguments. It defaults to PIBRIDGE_PI, or pi.
	Pi []string
	// Bridge is the pibridge program. It defaults to PIBRIDGE_BIN, or pibridge.
	Bridge string
	// Args, Dir and Env are pi's, and default to none and to this process's own.
	Args []string
	Dir  string
	Env  []string
}

// run is what the extension is told in PIBRIDGE_RUN.
type run struct {
	Files    []string `json:"files,omitzero"`
	Injected string   `json:"injected,omitzero"`
	Tools    []string `json:"tools,omitzero"`
	Required bool     `json:"required,omitzero"`
	Socket   *socket  `json:"socket,omitzero"`
}

// Command returns the command that runs pi with the session's servers, and with
// none, plain pi. A shim is already discovering them, through a socket in the
// command's ExtraFiles. Call release once the command has started, or will not.
func (s Session) Command() (cmd *exec.Cmd, release func(), err error) {
	return s.command(false)
}

// command fills in the defaults. With inPlace, pi is to replace this process,
// and so gets the socket under the number that it has here.
func (s *Session) command(inPlace bool) (cmd *exec.Cmd, release func(), err error) {
	release = func() {}
	if s.Env == nil {
		s.Env = os.Environ()
	}
	if s.Dir, err = filepath.Abs(s.Dir); err != nil {
		return nil, nil, err
	}
	hello, loaded, err := s.describe()
	if err != nil {
		return nil, nil, err
	}
	if cmd, err = s.pi(); err != nil {
		return nil, nil, err
	}
	entries := loaded.Entries
	if len(entries) == 0 && s.Extension == "" || IsPiCommand(s.Args) {
		cmd.Args = append(cmd.Args, s.Args...)
		// This is for a project's own extension. With none, nothing would hide it from pi's bash tool.
		cmd.Env = append(cmd.Env, variables("PIBRIDGE_CONFIG", disabling(loaded.Disabled))...)
		return cmd, release, nil
	}
	extensions, err := s.extensions(entries)
	if err != nil {
		return nil, nil, err
	}
	for _, extension := range extensions {
		cmd.Args = append(cmd.Args, "-e", extension)
	}
	cmd.Args = append(cmd.Args, s.Args...)
	hello.Extension = extensions[0]
	return s.bridge(cmd, hello, entries, inPlace)
}

// IsPiCommand reports whether pi's arguments name one of its own commands, which
// start no session. pi knows them only in first place, and after a flag of ours
// would send the words to the model.
func IsPiCommand(args []string) bool {
	commands := []string{"install", "uninstall", "remove", "update", "list", "config", "auth", "mcp"}
	return len(args) > 0 && slices.Contains(commands, args[0])
}

// Exec replaces this process with the session's pi, which so gets its terminal,
// streams, signals and exit status. It returns only with an error.
func (s Session) Exec() error {
	cmd, release, err := s.command(true)
	if err != nil {
		return err
	}
	defer release()
	for _, file := range cmd.ExtraFiles {
		if _, err := unix.FcntlInt(file.Fd(), unix.F_SETFD, 0); err != nil {
			return err
		}
	}
	if err := os.Chdir(cmd.Dir); err != nil {
		return err
	}
	return fmt.Errorf("cannot start %s: %w", cmd.Path, unix.Exec(cmd.Path, cmd.Args, cmd.Env))
}

// bridge starts the shim, and tells the extension of it and of the servers.
func (s *Session) bridge(cmd *exec.Cmd, hello relay.Hello, entries []config.Entry, inPlace bool) (*exec.Cmd, func(), error) {
	required := slices.ContainsFunc(entries, func(e config.Entry) bool { return e.Required })
	told := run{Files: hello.Files, Injected: hello.Injected, Tools: s.Tools, Required: required}
	release := func() {}
	program, err := s.lookPath(cmp.Or(s.Bridge, s.getenv("PIBRIDGE_BIN"), "pibridge"))
	if err == nil { // else the extension finds a built shim, or says what to install
		file, described, err := startShim(program, cmd, hello)
		if err != nil {
			return nil, nil, fmt.Errorf("starting the shim: %w", err)
		}
		if inPlace {
			described.FD = int(file.Fd())
		}
		cmd.ExtraFiles, told.Socket, release = []*os.File{file}, described, func() { _ = file.Close() }
		cmd.Env = append(without(cmd.Env, "PIBRIDGE_BIN"), "PIBRIDGE_BIN="+program)
	}
	encoded, err := json.Marshal(told, schema.Lenient())
	if err == nil && len(encoded)+len("PIBRIDGE_RUN=") > maxVariable {
		err = fmt.Errorf("the injected servers take %d bytes, past the limit of 128 KiB; put them in a config file", len(encoded))
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	cmd.Env = append(cmd.Env, variables(
		"PIBRIDGE_EXTENSION", hello.Extension, "PIBRIDGE_RUN", string(encoded), "PIBRIDGE_CONFIG", hello.Config)...)
	return cmd, release, nil
}

// extensions returns what pi loads: the bridge, and with a gateway the agents panel.
func (s *Session) extensions(entries []config.Entry) (paths []string, err error) {
	hasPanel := !s.Unwatched && slices.ContainsFunc(entries, func(e config.Entry) bool { return e.ShareSession })
	var cached string
	if s.Extension == "" || hasPanel {
		if cached, err = cachedExtension(); err != nil {
			return nil, err
		}
	}
	bridge, err := physical(cmp.Or(s.Extension, cached))
	if hasPanel {
		return []string{bridge, filepath.Join(cached, agentsFile)}, err
	}
	return []string{bridge}, err
}

// pi returns pi's command, with no argument or variable of ours.
func (s *Session) pi() (*exec.Cmd, error) {
	words := s.Pi
	if len(words) == 0 {
		words = []string{cmp.Or(s.getenv("PIBRIDGE_PI"), "pi")}
	}
	program, err := s.lookPath(words[0])
	if err != nil {
		return nil, fmt.Errorf("cannot start pi: %w; install it with npm install -g @earendil-works/pi-coding-agent, "+
			"or name its program in PIBRIDGE_PI", err)
	}
	env := without(s.Env, "PIBRIDGE_CONFIG", "PIBRIDGE_EXTENSION", "PIBRIDGE_RUN")
	return &exec.Cmd{Path: program, Args: slices.Clone(words), Dir: s.Dir, Env: env}, nil
}

// lookPath is exec.LookPath with the session's PATH.
func (s *Session) lookPath(name string) (string, error) {
	if strings.Contains(name, "/") {
		absolute, _ := filepath.Abs(name) // if it fails, so does LookPath
		return exec.LookPath(absolute)
	}
	for _, dir := range filepath.SplitList(s.getenv("PATH")) {
		if program, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return program, nil
		}
	}
	return "", fmt.Errorf("%q is not on PATH", name)
}

func (s *Session) getenv(name string) string {
	for _, variable := range slices.Backward(s.Env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

func without(env []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(names, name)
	})
}

// variables returns NAME=VALUE for each pair whose value is not empty.
func variables(pairs ...string) (env []string) {
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			env = append(env, pair[0]+"="+pair[1])
		}
	}
	return env
}
