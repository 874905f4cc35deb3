package relay

import (
	"context"
	"errors"
	"sync"

	"github.com/pibridge/pibridge/bridge-runtime/conn"
	"github.com/pibridge/pibridge/bridge-runtime/signin"
	"github.com/pibridge/pibridge/schema"
)

// login signs the user in through a browser, and connects the server afresh.
// Meanwhile a dialog takes the redirect of a browser on another machine, and
// closing it gives up.
func (s *server) login(ctx context.Context, id int64) (string, error) {
	signingIn, stop := context.WithCancelCause(ctx)
	var dialog sync.WaitGroup
	pasted := make(chan string)
	tell := func(text string) { s.send(event{Type: "progress", ID: id, Text: schema.Visible(text)}) }
	err := conn.Login(signingIn, s.entry, signin.Prompt{
		Pasted: pasted,
		Warn:   tell,
		Show: func(url string) {
			tell("To sign in to " + s.entry.Name + ", open " + url)
			dialog.Go(func() { s.takePastes(signingIn, pasted, stop) })
		},
	})
	stop(nil)
	dialog.Wait()
	if errors.Is(context.Cause(signingIn), errDismissed) {
		return "", errors.New("the sign-in was cancelled")
	}
	if err != nil {
		return "", err
	}
	status, err := s.reconnect(ctx)
	return "Signed in. " + status, err
}

func (s *server) takePastes(ctx context.Context, pasted chan<- string, stop context.CancelCauseFunc) {
	for {
		text, err := s.dialogText(ctx, question{
			Kind: "input", Title: "Waiting for the browser. If it is on another machine, paste the address that it ends on.",
		})
		if errors.Is(err, errDismissed) {
			stop(err)
		}
		if err != nil {
			return
		}
		select {
		case pasted <- text:
		case <-ctx.Done():
		}
	}
}

func (s *server) logout() (string, error) {
	if err := signin.Logout(s.entry); err != nil {
		return "", err
	}
	s.disconnect()
	return "Signed out of " + schema.Visible(s.entry.Name) + ".", nil
}
