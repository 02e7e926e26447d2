package textfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand-go/errand/internal/textfile"
)

func TestRead(t *testing.T) {
	dir := t.TempDir()
	for saved, want := range map[string]string{
		"é\nb": "é\nb", "é\r\nb": "é\nb", "é\rb": "é\nb", "\xef\xbb\xbfé\nb": "é\nb",
		"\xff\xfe\xe9\x00\r\x00\n\x00b\x00": "é\nb", "\xfe\xff\x00\xe9\x00\n\x00b": "é\nb",
		"a\n\xe9": "line 2 is not UTF-8", strings.Repeat("a", 1<<20+1): "it is larger than 1 MiB",
	} {
		if err := os.WriteFile(filepath.Join(dir, "f"), []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := textfile.Read(textfile.InFolder(dir), "f")
		if got != want && (err == nil || !strings.HasPrefix(err.Error(), want)) {
			t.Errorf("%.20q reads as %.20q, %v", saved, got, err)
		}
	}
}
