package diff

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pibridge/pibridge/schema/diff/internal/value"
)

// A role is what differs between comparing input and output schemas.
type role struct {
	pointer string
	unknown rule
}

var (
	input  = role{"/inputSchema", inputUnknown}
	output = role{"/outputSchema", outputUnknown}
)

func (r *report) schemas(role role, before, after jsontext.Value, _ Options) {
	if old, now := value.Canonical(before), value.Canonical(after); old != now {
		r.add(role.unknown, role.pointer, "the schema changed", old, now)
	}
}
