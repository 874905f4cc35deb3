package relay

import (
	"context"
	"errors"
)

func (s *server) login(context.Context) (string, error) {
	return "", errors.New("run pibridge login " + s.entry.Name)
}

func (s *server) logout() (string, error) {
	return "", errors.New("run pibridge logout " + s.entry.Name)
}
