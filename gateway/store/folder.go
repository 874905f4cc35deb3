package store

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/pibridge/pibridge/bridge-runtime/home"
)

// maxSocketPath is below the size of sun_path: 104 bytes on macOS, 108 on Linux.
const maxSocketPath = 100

// A Folder holds the records, a folder per session, and the files of the
// gateways that run.
type Folder string

// Home returns the user's Folder, which only the user can enter.
func Home() (Folder, error) {
	state, err := home.State()
	if err != nil {
		return "", err
	}
	f := Folder(filepath.Join(state, "agents"))
	return f, os.MkdirAll(string(f), 0o700)
}

// Session returns the folder of a session's transcript and log.
func (f Folder) Session(id string) string { return filepath.Join(string(f), filepath.Base(id)) }

func (f Folder) file(gateway, ext string) string {
	return filepath.Join(string(f), filepath.Base(gateway)+ext)
}

// Announce shows that a gateway runs, until withdraw is called or the process
// dies, and returns its control socket.
func (f Folder) Announce(gateway string) (control net.Listener, withdraw func(), err error) {
	lock := flock.New(f.file(gateway, ".lock"))
	if err := lock.Lock(); err != nil {
		return nil, nil, err
	}
	withdraw = func() {
		f.Forget(gateway)
		_ = lock.Close()
	}
	err = f.atSocket(gateway, func(address *net.UnixAddr) error {
		listener, err := net.ListenUnix("unix", address)
		if err == nil {
			listener.SetUnlinkOnClose(false) // the address may be a link that is gone by then
			control = listener
		}
		return err
	})
	if err != nil {
		withdraw()
		return nil, nil, err
	}
	return control, withdraw, nil
}

// Forget removes the files of a gateway that has ended.
func (f Folder) Forget(gateway string) {
	_ = os.Remove(f.file(gateway, ".sock"))
	_ = os.Remove(f.file(gateway, ".lock"))
}

// Runs reports whether a gateway's process holds its lock.
func (f Folder) Runs(gateway string) bool {
	lock := flock.New(f.file(gateway, ".lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && !errors.Is(err, os.ErrNotExist)
}

// Dial connects to a gateway's control socket.
func (f Folder) Dial(ctx context.Context, gateway string) (conn net.Conn, err error) {
	err = f.atSocket(gateway, func(address *net.UnixAddr) error {
		conn, err = new(net.Dialer).DialContext(ctx, address.Net, address.Name)
		return err
	})
	return conn, err
}

// atSocket calls use with an address of the gateway's socket. If the path is
// too long for one, the address leads through a temporary link to the folder.
func (f Folder) atSocket(gateway string, use func(*net.UnixAddr) error) error {
	path := f.file(gateway, ".sock")
	if len(path) > maxSocketPath {
		short, err := os.MkdirTemp("/tmp", "pibridge") // TMPDIR may be as long as the folder's path
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(short) }()
		link := filepath.Join(short, "state")
		if err := os.Symlink(string(f), link); err != nil {
			return err
		}
		path = Folder(link).file(gateway, ".sock")
	}
	return use(&net.UnixAddr{Net: "unix", Name: path})
}

// ErrShared says that the user has a shared gateway already.
var ErrShared = errors.New("a gateway is running already: use it with `pibridge sessions`, or end it first")

// Share makes a gateway the one that `pibridge sessions` starts things on,
// until it withdraws.
func (f Folder) Share(gateway string) error {
	choosing := flock.New(f.file("shared", ".lock"))
	if err := choosing.Lock(); err != nil {
		return err
	}
	defer choosing.Close()
	if f.Shared() != "" {
		return ErrShared
	}
	return os.WriteFile(f.file("shared", ""), []byte(gateway), 0o600)
}

// Shared returns the shared gateway, or "" if none runs.
func (f Folder) Shared() string {
	gateway, err := os.ReadFile(f.file("shared", ""))
	if err != nil || !f.Runs(string(gateway)) {
		return ""
	}
	return string(gateway)
}
