package logic

// A branch is one case in the search for a value of one kind.
type branch struct {
	*Solver

	kind     Kind
	assumed  map[*Formula]bool
	trail    []*Formula // the keys of assumed, in order
	literals []literal
	clauses  []*Formula // conjunctions of which some part must fail
	opaque   int        // how many opaque atoms are assumed
}

func (s *Solver) solveKind(goal *Formula, kind Kind) Result {
	b := &branch{Solver: s, kind: kind}
	if !b.assume(goal, true) {
		return none
	}
	return b.search()
}

// known returns what the kind and the assumptions say of f at a glance.
func (b *branch) known(f *Formula) Answer {
	switch {
	case f.op == opNot:
		return -b.known(f.negated)
	case f.op == opIs:
		return answer(f.kind&b.kind != 0)
	case f.op == opAmong && f.kind&b.kind == 0:
		return No
	case f.op > opOpaque && f.kind != b.kind:
		return Yes
	}
	if holds, ok := b.assumed[f]; ok {
		return answer(holds)
	}
	return Maybe
}

// assume records that f holds or fails, and reports false on a contradiction.
func (b *branch) assume(f *Formula, holds bool) bool {
	b.Spend(1)
	if f.op == opNot {
		f, holds = f.negated, !holds
	}
	if known := b.known(f); known != Maybe {
		return known == answer(holds)
	}
	if f.op == opPrefer && !holds || f.op == opAnd && holds && b.refuted(f) {
		return false
	}
	if b.assumed == nil {
		b.assumed = map[*Formula]bool{}
	}
	b.assumed[f], b.trail = holds, append(b.trail, f)
	switch f.op {
	case opLater:
		return b.assume(f.definition(), holds)
	case opOpaque:
		b.opaque++
	case opAnd:
		return b.assumeAnd(f, holds)
	default:
		b.literals = append(b.literals, literal{f, holds})
	}
	return true
}

func (b *branch) assumeAnd(f *Formula, holds bool) bool {
	if holds {
		for _, part := range f.parts {
			if !b.assume(part, true) {
				return false
			}
		}
		return true
	}
	switch options, settled := b.options(f); {
	case settled:
		return true
	case len(options) > 1:
		b.clauses = append(b.clauses, f)
		return true
	default:
		return len(options) == 1 && b.assume(options[0], false)
	}
}

// refuted reports whether a part of a conjunction is known to fail.
func (b *branch) refuted(f *Formula) bool {
	b.Spend(len(f.parts) / 4)
	for _, part := range f.parts {
		if b.known(part) == No {
			return true
		}
	}
	return false
}

// options returns the parts of a clause that could still fail, unless one does.
func (b *branch) options(clause *Formula) (options []*Formula, settled bool) {
	b.Spend(len(clause.parts))
	for _, part := range clause.parts {
		switch b.known(part) {
		case No:
			return nil, true
		case Maybe:
			// A conjunction is of no use as an option if it is already refuted.
			if part.op != opNot || part.negated.op != opAnd || !b.refuted(part.negated) {
				options = append(options, part)
			}
		case Yes:
		}
	}
	return options, false
}

// search finds a value for the literals, then splits on the narrowest clause
// that the value breaks. The clauses that it happens to satisfy cost nothing,
// which keeps a union of many tagged objects from multiplying out.
func (b *branch) search() Result {
	candidate := b.theory(b.kind, b.literals)
	if candidate.Answer == No {
		return none
	}
	options, broken := b.narrowest(candidate)
	switch {
	case !broken && b.opaque > 0:
		return unknown
	case !broken:
		return candidate
	}
	result := none
	for _, option := range options {
		before := *b
		if b.assume(option, false) && result.or(b.search()) {
			break
		}
		for _, f := range b.trail[len(before.trail):] {
			delete(b.assumed, f)
		}
		*b = before
	}
	return result
}

func (b *branch) narrowest(candidate Result) (narrowest []*Formula, broken bool) {
	for _, clause := range b.clauses {
		options, settled := b.options(clause)
		if settled || broken && len(options) >= len(narrowest) {
			continue
		}
		if len(options) <= 1 || candidate.Answer != Yes || b.Holds(clause, candidate.Value) != No {
			narrowest, broken = options, true
		}
	}
	return narrowest, broken
}
