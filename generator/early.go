package generator

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/pibridge/pibridge/bridge-runtime/relay"
	"github.com/pibridge/pibridge/schema"
)

// A socket tells the extension which inherited file leads to the shim.
type socket struct {
	FD    int    `json:"fd"`
	Inode string `json:"inode"`
	// PID and Peer, the inode of the shim's end, let an extension that did not
	// get the socket end the shim.
	PID  int    `json:"pid"`
	Peer string `json:"peer"`
}

// startShim starts a shim before pi, so that discovery runs while pi boots. It
// returns pi's end of the connection; the shim leaves when that is closed.
func startShim(program string, pi *exec.Cmd, hello relay.Hello) (*os.File, *socket, error) {
	line, err := json.Marshal(hello, schema.Lenient())
	if err != nil {
		return nil, nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close() // the shim has its own copy
	shim := &exec.Cmd{
		Path: program, Args: []string{program, "shim"}, Dir: pi.Dir, Env: pi.Env,
		Stdin: theirs, Stdout: theirs, Stderr: theirs,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // Ctrl+C is for pi alone
	}
	var stat, peer syscall.Stat_t
	if err = errors.Join(syscall.Fstat(int(ours.Fd()), &stat), syscall.Fstat(int(theirs.Fd()), &peer), shim.Start()); err == nil {
		go shim.Wait() //nolint:errcheck // the extension reports how it ended
		_, err = ours.Write(append(line, '\n'))
	}
	if err != nil {
		return nil, nil, errors.Join(err, ours.Close())
	}
	return ours, &socket{
		FD: 3, Inode: strconv.FormatUint(stat.Ino, 10), // the first of ExtraFiles
		PID: shim.Process.Pid, Peer: strconv.FormatUint(peer.Ino, 10),
	}, nil
}

func socketPair() (a, b *os.File, err error) {
	// No process may be started before both ends are marked. macOS has no flag for it.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	return os.NewFile(uintptr(pair[0]), "shim"), os.NewFile(uintptr(pair[1]), "pi"), nil
}
