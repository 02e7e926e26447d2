package toolbox

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// An automaton matches lines of ASCII at one table look-up a byte. It runs a program of package
// regexp, and remembers where each byte led from each set of instructions: a lazy DFA.
type automaton struct {
	program *syntax.Prog
	start   *state
	states  map[string]*state
	room    int // bytes left for more states
}

// A state is a place between two characters.
type state struct {
	next    [utf8.RuneSelf]*state // nil where it is not yet known
	end     *state                // what the end of the line leads to
	threads []uint32              // the instructions to go on from
	before  rune                  // stands for the character before, as far as ^ and \b can tell
}

// These are where a line leads once the rest of it does not matter.
var matched, failed = new(state), new(state)

// noRune is what comes before and after a line.
const noRune = -1

func newAutomaton(program *syntax.Prog) *automaton {
	return &automaton{program: program, start: &state{before: noRune}, states: map[string]*state{}, room: 4 << 20}
}

// match does not decide if it meets a byte that is not ASCII, or has no room for the states that the line needs.
func (a *automaton) match(line []byte) (matches, decided bool) {
	s := a.start
	for _, c := range line {
		if c >= utf8.RuneSelf {
			return false, false
		}
		if s.next[c] == nil {
			if a.room <= 0 {
				return false, false
			}
			s.next[c] = a.step(s, rune(c))
		}
		if s = s.next[c]; s == matched || s == failed {
			return s == matched, true
		}
	}
	if s.end == nil {
		s.end = a.step(s, noRune)
	}
	return s.end == matched, true
}

// step works out where c leads from s.
func (a *automaton) step(s *state, c rune) *state {
	var threads []uint32
	here, seen := syntax.EmptyOpContext(s.before, c), make([]bool, len(a.program.Inst))
	// A match can begin here, too.
	for todo := append([]uint32{uint32(a.program.Start)}, s.threads...); len(todo) > 0; {
		at := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; seen[at] {
			continue
		}
		seen[at] = true
		switch inst := &a.program.Inst[at]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^here == 0 {
				todo = append(todo, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(c) {
				threads = append(threads, inst.Out)
			}
		}
	}
	if threads == nil && a.program.StartCond()&(syntax.EmptyBeginText|syntax.EmptyBeginLine) != 0 {
		return failed
	}
	slices.Sort(threads)
	if syntax.IsWordChar(c) {
		return a.state('a', slices.Compact(threads))
	}
	return a.state(' ', slices.Compact(threads))
}

func (a *automaton) state(before byte, threads []uint32) *state {
	key, _ := binary.Append([]byte{before}, binary.NativeEndian, threads) // numbers can be encoded
	s := a.states[string(key)]
	if s == nil {
		s = &state{threads: threads, before: rune(before)}
		a.states[string(key)], a.room = s, a.room-8*len(s.next)-2*len(key)
	}
	return s
}
