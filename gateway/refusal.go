package gateway

import (
	"errors"
	"fmt"
)

// A refusal is an error that a model can act on: a stable code, a sentence,
// and the figures behind it.
type refusal struct {
	Code    string         `json:"error"`
	Message string         `json:"message"`
	Facts   map[string]any `json:",embed"` //nolint:staticcheck // it knows only the option's former name
}

func refuse(code, format string, args ...any) *refusal {
	return &refusal{Code: code, Message: fmt.Sprintf(format, args...), Facts: map[string]any{}}
}

func invalid(format string, args ...any) *refusal {
	return refuse("invalid_arguments", format, args...)
}

func (r *refusal) with(name string, value any) *refusal {
	r.Facts[name] = value
	return r
}

func (r *refusal) Error() string { return r.Message }

func asRefusal(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	return refuse("gateway_error", "%v", err)
}
