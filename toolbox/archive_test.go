package toolbox

import (
	"errors"
	"os"
	"testing"
)

func TestArchiveDropsTheLeastRecentlyUsed(t *testing.T) {
	for name, a := range map[string]*archive{
		"by count": {maxOutputs: 2, maxBytes: 100}, "by size": {maxOutputs: 100, maxBytes: 2},
	} {
		ids, files := map[string]string{}, map[string]*os.File{}
		for _, text := range []string{"a", "b", "c"} {
			f, err := privateFile()
			if err == nil {
				defer f.Close()
				_, err = f.WriteString(text)
			}
			if err != nil {
				t.Fatal(err)
			}
			ids[text], files[text] = a.add(owner{}, f, 1), f
			if data, err := a.read(owner{}, ids["a"]); string(data) != "a" {
				t.Errorf("%s: the output in use gave %q, %v", name, data, err)
			}
		}
		if _, err := a.read(owner{}, ids["b"]); err == nil || !errors.Is(files["b"].Close(), os.ErrClosed) {
			t.Errorf("%s: the unused output is still kept", name)
		}
	}
}
