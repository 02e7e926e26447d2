package wire

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/errand-go/errand/chat"
)

func isSafe(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}

// CallID returns id if it is of at most limit letters, digits, '_', '-' and characters
// of also. Otherwise it returns a stand-in, always the same for the same id.
func CallID(id string, limit int, also string) string {
	if id != "" && len(id) <= limit && !strings.ContainsFunc(id, func(r rune) bool {
		return !isSafe(r) && !strings.ContainsRune(also, r)
	}) {
		return id
	}
	return "call_" + Digest(id)[:24]
}

// Digest returns 52 letters and digits that stand for s.
func Digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return base32.StdEncoding.EncodeToString(sum[:])[:52]
}

// ToolName makes a name in a history acceptable everywhere: a model can call a tool by any name.
func ToolName(name string) string {
	name = strings.Map(func(r rune) rune {
		if isSafe(r) {
			return r
		}
		return '_'
	}, name)
	return cmp.Or(name[:min(len(name), 64)], "_")
}

// Args returns a call's arguments as a JSON object.
func Args(c *chat.Call) jsontext.Value {
	if v := jsontext.Value(c.Args); v.Kind() == '{' {
		return v
	}
	return jsontext.Value("{}")
}

// CallPart returns a call as a model made it. No arguments at all mean an empty object.
func CallPart(id, name string, args []byte) chat.Part {
	if len(args) == 0 || string(args) == "null" {
		args = []byte("{}")
	}
	return chat.Part{Kind: chat.KindCall, Call: &chat.Call{ID: id, Name: name, Args: args}}
}

// Blank reports whether s holds only white space, which some APIs refuse.
func Blank(s string) bool { return strings.TrimSpace(s) == "" }

// resultText is never blank unless the call succeeded.
func resultText(r *chat.Result) string {
	if Blank(r.Text) && r.Outcome != chat.Success && r.Outcome != "" {
		return "The outcome of the call: " + string(r.Outcome) + "."
	}
	return r.Text
}

// Flagged returns a result's text for an API that has its own flag for failure.
func Flagged(r *chat.Result) string {
	if r.Outcome == chat.Failed && len(r.Details) > 0 {
		return resultText(r) + "\n" + string(r.Details)
	}
	return resultText(r)
}

// Framed returns a result's text for an API that has no such flag: a failure is a JSON object.
func Framed(r *chat.Result) string {
	if r.Outcome != chat.Failed {
		return resultText(r)
	}
	o := Object{{"error", Quote(resultText(r))}}
	if details := jsontext.Value(r.Details); details.IsValid(lenient) {
		o.Set("details", details)
	}
	return string(o.JSON())
}

// NativeData returns what the named provider attached to p, or nil.
func NativeData(p chat.Part, provider string) jsontext.Value {
	if p.Native == nil || p.Native.Provider != provider {
		return nil
	}
	return jsontext.Value(p.Native.Data)
}

// MediaType returns a file's type in lower case, without parameters.
func MediaType(f *chat.File) string {
	t, _, _ := strings.Cut(f.MediaType, ";")
	return strings.ToLower(strings.TrimSpace(t))
}

// IsImage reports whether f is an image of a type that every API takes.
func IsImage(f *chat.File) bool {
	t := MediaType(f)
	return t == "image/png" || t == "image/jpeg" || t == "image/gif" || t == "image/webp"
}

// IsPDF reports whether f is a PDF document.
func IsPDF(f *chat.File) bool { return MediaType(f) == "application/pdf" }

// FileURL returns a file's URL, or its data as one.
func FileURL(f *chat.File) string {
	if f.URL != "" {
		return f.URL
	}
	return "data:" + MediaType(f) + ";base64," + base64.StdEncoding.EncodeToString(f.Data)
}

// Blocks builds an API's content blocks.
type Blocks[B any] struct {
	Text func(string) B
	File func(*chat.File) (B, bool) // false if the API cannot take it
}

// isText reports whether f is sent as text.
func isText(f *chat.File) bool {
	t := MediaType(f)
	return f.URL == "" && (strings.HasPrefix(t, "text/") || strings.HasSuffix(t, "json") ||
		strings.HasSuffix(t, "yaml") || strings.HasSuffix(t, "/xml") || strings.HasSuffix(t, "+xml"))
}

func (bs Blocks[B]) file(f *chat.File) (B, bool) {
	if isText(f) {
		return bs.Text(fmt.Sprintf("File %s:\n%s", describe(f), f.Data)), true
	}
	return bs.File(f)
}

func describe(f *chat.File) string {
	if f.URL != "" {
		return fmt.Sprintf("%q (%s, by URL)", cmp.Or(f.Name, f.URL), f.MediaType)
	}
	return fmt.Sprintf("%q (%s)", cmp.Or(f.Name, "unnamed"), f.MediaType)
}

// User returns the blocks of a user's message. A file that cannot be sent is an error,
// since the caller can change it.
func (bs Blocks[B]) User(m chat.Message) ([]B, error) {
	var blocks []B
	for _, p := range m.Parts {
		if p.File != nil {
			b, ok := bs.file(p.File)
			if !ok {
				return nil, &chat.Error{Kind: chat.BadFile, Message: "this provider cannot take the file " + describe(p.File)}
			}
			blocks = append(blocks, b)
		} else if p.Kind == chat.KindText && !Blank(p.Text) {
			blocks = append(blocks, bs.Text(p.Text))
		}
	}
	return blocks, nil
}

// Files appends a result's files. The model is told of any that cannot be sent.
func (bs Blocks[B]) Files(dst []B, r *chat.Result) []B {
	for i := range r.Files {
		b, ok := bs.file(&r.Files[i])
		if !ok {
			b = bs.Text(fmt.Sprintf("The file %s cannot be shown to you.", describe(&r.Files[i])))
		}
		dst = append(dst, b)
	}
	return dst
}

// FilesAfter appends a result's files, with a label, for a place outside the result.
func (bs Blocks[B]) FilesAfter(dst []B, r *chat.Result) []B {
	if len(r.Files) == 0 {
		return dst
	}
	return bs.Files(append(dst, bs.Text(fmt.Sprintf("Files returned by the tool %s:", r.Name))), r)
}
