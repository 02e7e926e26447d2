package view

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"unicode"
)

// A key is one thing that a person did: some text that they typed or pasted, or else a control sequence.
type key struct{ text, control string }

// The controls that the editor does not get.
const (
	ctrlC = "\x03"
	ctrlD = "\x04"
	ctrlL = "\x0c"
	enter = "\r"
)

const pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"

// synonyms are what terminals send for a key, and the sequence by which the editor knows it.
var synonyms = map[string]string{
	"\n":     enter,
	"\x1bOA": "\x1b[A", "\x1bOB": "\x1b[B", "\x1bOC": "\x1b[C", "\x1bOD": "\x1b[D",
	"\x1bOH": "\x1b[H", "\x1b[1~": "\x1b[H", "\x1b[7~": "\x1b[H",
	"\x1bOF": "\x1b[F", "\x1b[4~": "\x1b[F", "\x1b[8~": "\x1b[F",
	"\x1bf": "\x1b[1;3C", "\x1b[1;5C": "\x1b[1;3C", "\x1bb": "\x1b[1;3D", "\x1b[1;5D": "\x1b[1;3D",
	"\x1b\x7f": "\x17",
}

var pastedLineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readKey reads from a terminal in raw mode.
func readKey(in *bufio.Reader) (key, error) {
	r, _, err := in.ReadRune()
	sequence := string(r)
	switch {
	case err != nil:
		return key{}, err
	case r == '\t' || !unicode.IsControl(r):
		return key{text: sequence + readTyped(in)}, nil
	case r == '\x1b':
		sequence += readEscape(in)
	case r == '\r' && in.Buffered() > 0:
		if next, _ := in.Peek(1); next[0] == '\n' {
			_, _ = in.Discard(1) // it is buffered
		}
	}
	switch {
	case sequence == pasteStart:
		text, err := readPaste(in)
		return key{text: text}, err
	case sequence == "\x1b\r", sequence == "\x1b\n": // Alt-Enter
		return key{text: "\n"}, nil
	case synonyms[sequence] != "":
		return key{control: synonyms[sequence]}, nil
	}
	return key{control: sequence}, nil
}

// readTyped returns the printable text that has already arrived.
func readTyped(in *bufio.Reader) string {
	var text strings.Builder
	for in.Buffered() > 0 {
		r, _, err := in.ReadRune()
		if err != nil || unicode.IsControl(r) {
			_ = in.UnreadRune() // an error comes again with the next read
			break
		}
		text.WriteRune(r)
	}
	return text.String()
}

// readEscape returns the rest of an escape sequence, which is nothing for the Esc key itself.
func readEscape(in *bufio.Reader) string {
	var rest []byte
	for more := in.Buffered() > 0; more && len(rest) < 32; {
		b, err := in.ReadByte()
		rest = append(rest, b)
		more = err == nil && (len(rest) == 1 && (b == '[' || b == 'O') || len(rest) > 1 && ' ' <= b && b < '@')
	}
	return string(rest)
}

func readPaste(in *bufio.Reader) (string, error) {
	var pasted []byte
	for !bytes.HasSuffix(pasted, []byte(pasteEnd)) {
		more, err := in.ReadBytes('~')
		if err != nil {
			return "", io.ErrUnexpectedEOF
		}
		pasted = append(pasted, more...)
	}
	return strings.ToValidUTF8(pastedLineEnds.Replace(strings.TrimSuffix(string(pasted), pasteEnd)), "\uFFFD"), nil
}
