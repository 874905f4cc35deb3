package schema

// maxIndent is the deepest level that gets lines of its own. Indenting every
// level takes space by the square of the depth: 40 MB for a 74 KB schema.
const maxIndent = 40

// Indent lays out compact, valid JSON with two spaces to a level, and leaves
// what is nested very deep on one line.
func Indent(compact []byte) []byte {
	out, depth := make([]byte, 0, 2*len(compact)), 0
	newline := func(level int) {
		if depth <= maxIndent {
			out = append(out, '\n')
			for range level {
				out = append(out, "  "...)
			}
		}
	}
	for i := 0; i < len(compact); i++ {
		switch c := compact[i]; c {
		case '"':
			start := i
			for i++; compact[i] != '"'; i++ {
				if compact[i] == '\\' {
					i++
				}
			}
			out = append(out, compact[start:i+1]...)
		case '{', '[':
			out = append(out, c)
			if next := compact[i+1]; next == '}' || next == ']' {
				out = append(out, next)
				i++
			} else {
				depth++
				newline(depth)
			}
		case '}', ']':
			newline(depth - 1)
			depth--
			out = append(out, c)
		case ',':
			out = append(out, c)
			newline(depth)
		case ':':
			out = append(out, ": "...)
		default:
			out = append(out, c)
		}
	}
	return out
}
