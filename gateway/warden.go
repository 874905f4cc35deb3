package gateway

import (
	"errors"
	"os"
	"os/exec"
	"syscall"

	"github.com/pibridge/pibridge/gateway/driver"
	"github.com/pibridge/pibridge/gateway/store"
)

// postWarden starts a shell that runs command if this process dies before it
// calls dismiss. A shell that waits on a pipe costs a millisecond and next to
// no memory, and it sees a SIGKILL on every platform.
func postWarden(command []string, id string) (dismiss func(), err error) {
	args := append([]string{"-c", `read -r _ || exec "$0" "$@"`}, command...)
	cmd := exec.Command("/bin/sh", append(args, id)...)
	cmd.Env, cmd.Dir = driver.Unmarked(os.Environ()), "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	return func() {
		_, _ = pipe.Write([]byte("\n"))
		_ = cmd.Wait()
	}, err
}

// Bury ends the processes that a dead gateway left, and its records.
func Bury(folder store.Folder, id string) error {
	if len(id) != len("gw_")+16 {
		return errors.New("that is not a gateway's id")
	}
	driver.Sweep(id)
	folder.Forget(id)
	db, err := folder.Open()
	if err != nil {
		return err
	}
	_, err = db.All()
	return errors.Join(err, db.Close())
}
