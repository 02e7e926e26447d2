package replay

import (
	"bytes"
	"cmp"
	"encoding/base64"
	jsonv1 "encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/journal"
)

// Redact returns a copy in which a mask stands for each text that a pattern matches, wherever that text occurs.
// If any of its groups match, only the first of those is masked. Files that are not text stay as they are.
//
// A mask keeps the length and the punctuation of its text, as "xxx@xxxx.xxb" does, so that the copy still
// replays: compactions come at the same steps, and a mask counts as equal to any text in its place.
func (r *Recording) Redact(patterns ...*regexp.Regexp) (*Recording, error) {
	secrets := map[string]bool{}
	find := func(text string) string {
		for _, p := range patterns {
			for _, match := range p.FindAllStringSubmatch(text, -1) {
				secrets[cmp.Or(cmp.Or(match[1:]...), match[0])] = true
			}
		}
		return text
	}
	f := r.file()
	f.Masks, f.Note = nil, ""
	if _, err := json.Marshal(f, rewriting(find)); err != nil {
		return nil, err
	}
	masks, replacer := maskAll(secrets, r.masks)
	data, err := json.Marshal(f, rewriting(replacer.Replace))
	if err != nil {
		return nil, err
	}
	redacted, err := Read(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("the patterns match what the run's structure depends on: %w", err)
	}
	redacted.masks = masks
	return redacted, nil
}

// minBeginning is the shortest beginning of a secret that is masked where errand has cut a text short.
const minBeginning = 3

// maskAll gives each secret a mask. It returns them with the earlier masks, and what puts them in place.
func maskAll(secrets map[string]bool, earlier []string) ([]string, *strings.Replacer) {
	taken, shapes := map[string]bool{}, map[string]int{}
	for _, mask := range earlier {
		taken[mask] = true
	}
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }
	var whole, cut []string
	for _, secret := range slices.SortedFunc(maps.Keys(secrets), longestFirst) {
		shape := mask(secret, 0)
		if taken[secret] || shape == secret {
			continue
		}
		masked := mask(secret, shapes[shape])
		for tries := 0; taken[masked] && tries <= len(earlier); tries++ { // a short shape can run out of masks
			shapes[shape]++
			masked = mask(secret, shapes[shape])
		}
		taken[masked] = true
		whole = append(whole, secret, masked)
		for n := min(len(secret)-1, 200); n >= minBeginning; n-- {
			cut = append(cut, secret[:n]+"…", masked[:n]+"…", secret[:n]+"\n[…", masked[:n]+"\n[…")
		}
	}
	return slices.Sorted(maps.Keys(taken)), strings.NewReplacer(append(whole, cut...)...)
}

// mask returns the nth text that has the shape of a secret.
func mask(secret string, n int) string {
	masked := []byte(secret)
	for i, c := range slices.Backward(masked) {
		alphabet := ""
		switch {
		case '0' <= c && c <= '9':
			alphabet = "987654321" // so that a number stays one
		case 'A' <= c && c <= 'Z':
			alphabet = "XABCDEFGHIJKLMNOPQRSTUVWYZ"
		case 'a' <= c && c <= 'z', c >= utf8.RuneSelf:
			alphabet = "xabcdefghijklmnopqrstuvwyz"
		default:
			continue
		}
		masked[i], n = alphabet[n%len(alphabet)], n/len(alphabet)
	}
	return string(masked)
}

// structural are the members that hold ids, digests and names from the program, and no text of a user or model.
var structural = strings.Fields(`id task call call_id parent in run next previous conversation nonce letter trace agent
	path tool tools model key setup setups reported ids guarded budget repeat doubt doubts ran_as resolves hooked unknown
	grant media_type provider reasoning format basis limit recall`)

// rewriting returns the options with which every text of a recording is written as rewrite returns it.
func rewriting(rewrite func(string) string) json.Options {
	text := func(enc *jsontext.Encoder, s string) error {
		if at := enc.StackPointer(); atName(enc) || !isStructural(at) || isChosenID(at, s) {
			s = rewrite(s)
		}
		return enc.WriteToken(jsontext.String(s))
	}
	raw := func(enc *jsontext.Encoder, value jsonv1.RawMessage) error { return rewriteJSON(enc, value, rewrite) }
	data := func(enc *jsontext.Encoder, b []byte) error {
		if utf8.Valid(b) {
			b = []byte(rewrite(string(b)))
		}
		return enc.WriteToken(jsontext.String(base64.StdEncoding.EncodeToString(b)))
	}
	return json.JoinOptions(journal.Format(), json.WithMarshalers(json.JoinMarshalers(
		json.MarshalToFunc(text), json.MarshalToFunc(raw), json.MarshalToFunc(data))))
}

var randomID = regexp.MustCompile(`^[0-9a-f]{16}$`)

// isChosenID reports whether a text is an id that the caller gave a run or a conversation, such as a user's address.
func isChosenID(at jsontext.Pointer, text string) bool {
	switch at.LastToken() {
	case "id":
		return at.Parent().LastToken() == "run" && !randomID.MatchString(text)
	case "run", "conversation", "previous", "next":
		return !randomID.MatchString(text)
	}
	return false
}

func isStructural(at jsontext.Pointer) bool {
	member, holder := at.LastToken(), at.Parent().LastToken()
	switch {
	case strings.Contains(string(at), "labels/"), strings.Contains(string(at), "/notes/"):
		return false
	case member == "name":
		return holder != "file" && at.Parent().Parent().LastToken() != "files"
	}
	inList := strings.Trim(member, "0123456789") == ""
	return slices.Contains(structural, member) || inList && slices.Contains(structural, holder)
}

// rewriteJSON copies arguments or other raw JSON, with its strings and numbers rewritten.
func rewriteJSON(enc *jsontext.Encoder, value []byte, rewrite func(string) string) error {
	if len(value) == 0 {
		return enc.WriteToken(jsontext.Null)
	}
	dec := jsontext.NewDecoder(bytes.NewReader(value), journal.Format())
	for {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		changed := token.String()
		if kind := token.Kind(); kind == '"' || kind == '0' {
			changed = rewrite(changed)
		}
		switch {
		case changed == token.String():
			err = enc.WriteToken(token)
		case token.Kind() == '0' && jsontext.Value(changed).IsValid():
			err = enc.WriteValue(jsontext.Value(changed))
		default:
			err = enc.WriteToken(jsontext.String(changed))
		}
		if err != nil {
			return err
		}
	}
}

// masks are the texts that stand for redacted ones.
type masks []string

// in reports whether a text holds any.
func (m masks) in(text string) bool {
	return slices.ContainsFunc(m, func(mask string) bool { return strings.Contains(text, mask) })
}

// equal reports whether today's text is the recorded one, but for where that is masked.
func (m masks) equal(recorded, today string) bool {
	if len(m) == 0 || len(recorded) != len(today) || recorded == today {
		return recorded == today
	}
	masked := []byte(today)
	for _, mask := range m {
		for from := 0; mask != ""; {
			i := strings.Index(recorded[from:], mask)
			if i < 0 {
				break
			}
			from += i + copy(masked[from+i:], mask)
		}
	}
	return string(masked) == recorded
}

// hide returns today's text with the recorded lines in place of those that differ only where they are masked,
// so that a diff neither marks them nor gives their secrets away.
func (m masks) hide(recorded, today string) string {
	masked := slices.DeleteFunc(strings.Split(recorded, "\n"), func(line string) bool { return !m.in(line) })
	lines := strings.Split(today, "\n")
	for i, line := range lines {
		if j := slices.IndexFunc(masked, func(was string) bool { return m.equal(was, line) }); j >= 0 {
			lines[i] = masked[j]
		}
	}
	return strings.Join(lines, "\n")
}
