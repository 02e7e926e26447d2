package machine

import (
	"strings"

	"github.com/errand-go/errand/chat"
	"github.com/errand-go/errand/journal"
)

// Estimates are the same for every model. What a server reports corrects them: see gauge.
const (
	bytesPerToken = 4
	partTokens    = 4 // that an API wraps around each part
	imageTokens   = 1500
	// documentBytesPerToken is for formats such as PDF, much of which is not text.
	documentBytesPerToken = 30
)

func textTokens(text string) int { return (len(text) + bytesPerToken - 1) / bytesPerToken }

func setupTokens(setup *journal.Setup) int {
	size := len(setup.Instructions) + len(setup.Output)
	for _, tool := range setup.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	return size/bytesPerToken + partTokens*len(setup.Tools)
}

func messageTokens(messages ...chat.Message) (n int) {
	for _, m := range messages {
		for i := range m.Parts {
			n += partTokens + contentTokens(&m.Parts[i])
		}
	}
	return n
}

func contentTokens(p *chat.Part) int {
	size, files := len(p.Text), 0
	switch {
	case p.Call != nil:
		size += len(p.Call.ID) + len(p.Call.Name) + len(p.Call.Args)
	case p.Result != nil:
		size += len(p.Result.CallID) + len(p.Result.Text) + len(p.Result.Details)
		for i := range p.Result.Files {
			files += fileTokens(&p.Result.Files[i])
		}
	case p.File != nil:
		files = fileTokens(p.File)
	case p.Native != nil:
		size = max(size, len(p.Native.Data)/2) // hidden reasoning, encrypted and encoded
	}
	return size/bytesPerToken + files
}

func fileTokens(f *chat.File) int {
	switch {
	case strings.HasPrefix(f.MediaType, "image/") || f.Data == nil:
		return imageTokens
	case strings.HasPrefix(f.MediaType, "text/"):
		return len(f.Data) / bytesPerToken
	}
	return max(imageTokens, len(f.Data)/documentBytesPerToken)
}
