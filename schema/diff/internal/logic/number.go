package logic

import "math/big"

// maxSafeInteger is the largest integer that JavaScript holds exactly.
const maxSafeInteger = 1<<53 - 1

// allows reports whether a scalar is one that this solver considers.
func (s *Solver) allows(v any) bool {
	n, isNumber := v.(*big.Rat)
	return !isNumber || !s.safeNumbers || new(big.Rat).Abs(n).Cmp(big.NewRat(maxSafeInteger, 1)) <= 0
}

// A span is the numbers between two bounds. Nil is no bound. Whether a bound
// itself belongs is left to the literals.
type span struct{ low, high *big.Rat }

func (r *span) raise(n *big.Rat) {
	if r.low == nil || n.Cmp(r.low) > 0 {
		r.low = n
	}
}

func (r *span) lower(n *big.Rat) {
	if r.high == nil || n.Cmp(r.high) < 0 {
		r.high = n
	}
}

func (r *span) contains(n *big.Rat) bool {
	return (r.low == nil || n.Cmp(r.low) >= 0) && (r.high == nil || n.Cmp(r.high) <= 0)
}

func (s *Solver) findNumber(literals []literal) Result {
	var within span
	if s.safeNumbers {
		within = span{big.NewRat(-maxSafeInteger, 1), big.NewRat(maxSafeInteger, 1)}
	}
	var step *big.Rat
	for _, l := range literals {
		switch {
		case l.op == opAtLeast && l.holds, l.op == opAtMost && !l.holds:
			within.raise(l.number)
		case l.op == opAtMost, l.op == opAtLeast:
			within.lower(l.number)
		case l.op == opMultiple && l.holds:
			step = lcm(step, l.number)
		}
	}
	if within.low != nil && within.high != nil && within.low.Cmp(within.high) >= 0 {
		return s.pick(Number, literals, within.low)
	}
	if step != nil {
		return s.multiples(step, within, literals)
	}
	// The span is dense, so ever finer steps must reach a number that fits.
	for step = big.NewRat(1, 1); ; step = new(big.Rat).Quo(step, big.NewRat(10, 1)) {
		half := new(big.Rat).Quo(step, big.NewRat(2, 1))
		if result := none; result.or(s.multiples(step, within, literals)) || result.or(s.multiples(half, within, literals)) {
			return result
		}
	}
}

// multiples tries the multiples of step in a span, from those nearest zero.
// Unless all are ruled out together, only few can fail before one fits.
func (s *Solver) multiples(step *big.Rat, within span, literals []literal) Result {
	cost := 4 + (step.Num().BitLen()+step.Denom().BitLen())/8
	s.Spend(cost)
	for _, l := range literals {
		if l.op == opMultiple && !l.holds && divides(l.number, step) {
			return none
		}
	}
	up := new(big.Rat)
	switch {
	case within.low != nil && within.low.Sign() > 0:
		up = roundUp(within.low, step)
	case within.high != nil && within.high.Sign() < 0:
		up.Neg(roundUp(new(big.Rat).Neg(within.high), step))
	}
	down := new(big.Rat).Sub(up, step)
	for within.contains(up) || within.contains(down) {
		s.Spend(cost)
		if result := s.pick(Number, literals, up, down); result.Answer == Yes {
			return result
		}
		up, down = new(big.Rat).Add(up, step), new(big.Rat).Sub(down, step)
	}
	return none
}

// roundUp returns the least multiple of step that is at least n, a positive number.
func roundUp(n, step *big.Rat) *big.Rat {
	ratio := new(big.Rat).Quo(n, step)
	times := new(big.Int).Quo(ratio.Num(), ratio.Denom())
	if !ratio.IsInt() {
		times.Add(times, big.NewInt(1))
	}
	return ratio.Mul(ratio.SetInt(times), step)
}

func divides(divisor, n *big.Rat) bool { return new(big.Rat).Quo(n, divisor).IsInt() }

// lcm returns the least common multiple of a, which may be nil, and b.
func lcm(a, b *big.Rat) *big.Rat {
	if a == nil {
		return b
	}
	ratio := new(big.Rat).Quo(a, b)
	return new(big.Rat).Mul(a, new(big.Rat).SetInt(ratio.Denom()))
}
