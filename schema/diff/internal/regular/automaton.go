package regular

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
)

// The states that every automaton has. A pattern may match anywhere in a
// string, so once it has matched it stays so.
const (
	matched = iota
	failed
	initial
)

// edge stands for the start or the end of the text, as in regexp/syntax.
const edge rune = -1

// An automaton is a pattern made deterministic, state by state as needed.
type automaton struct {
	program  *syntax.Prog
	anchored bool
	spend    func(steps int)
	states   []state
	ids      map[string]int
	moves    map[move]int
}

// A state is the threads that wait for a character, and what came before it.
type state struct {
	threads  []uint32
	previous rune // edge, or a character of the same side of \b
}

type move struct {
	from int
	on   rune
}

func newAutomaton(p *Pattern, spend func(int)) *automaton {
	return &automaton{
		program: p.program, anchored: p.program.StartCond()&syntax.EmptyBeginText != 0, spend: spend,
		states: []state{initial: {previous: edge}}, ids: map[string]int{}, moves: map[move]int{},
	}
}

// step returns the state after r. After edge, all but matched mean no match.
func (a *automaton) step(from int, r rune) int {
	if from < initial {
		return from
	}
	to, ok := a.moves[move{from, r}]
	if !ok {
		to = a.advance(a.states[from], r)
		a.moves[move{from, r}] = to
	}
	return to
}

func (a *automaton) advance(from state, r rune) int {
	context := syntax.EmptyOpContext(from.previous, r)
	pending := append(slices.Clone(from.threads), uint32(a.program.Start))
	seen := map[uint32]bool{}
	var threads []uint32
	for i := 0; i < len(pending); i++ {
		pc := pending[i]
		if seen[pc] {
			continue
		}
		seen[pc] = true
		a.spend(1)
		switch inst := &a.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstNop, syntax.InstCapture:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^context == 0 {
				pending = append(pending, inst.Out)
			}
		default:
			if r != edge && inst.MatchRune(r) {
				threads = append(threads, inst.Out)
			}
		}
	}
	if len(threads) == 0 && a.anchored {
		return failed
	}
	return a.intern(threads, r)
}

func (a *automaton) intern(threads []uint32, after rune) int {
	slices.Sort(threads)
	s := state{slices.Compact(threads), ' '}
	if syntax.IsWordChar(after) {
		s.previous = 'a'
	}
	key := []byte{byte(s.previous)}
	for _, pc := range s.threads {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	id, ok := a.ids[string(key)]
	if !ok {
		id = len(a.states)
		a.states, a.ids[string(key)] = append(a.states, s), id
	}
	return id
}
