package skills

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLinkedSkillsLoadOnce(t *testing.T) {
	dir := t.TempDir()
	own, _ := filepath.Abs("errand")
	for name, target := range map[string]string{"a": own, "b": own, "circle": dir, "gone": "nowhere"} {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Skip(err)
		}
	}
	found, err := Load(dir)
	if len(found) != 1 || found[0].Name != "errand" || err == nil || !strings.Contains(err.Error(), "gone: ") {
		t.Errorf("%d skills: %v", len(found), err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(string(Errand))
	f.Add("---\nname: 'a'\ndescription: |\n  b: c\n---\nd")
	f.Fuzz(func(t *testing.T, text string) {
		s, forModels, err := parse(text)
		if err == nil && forModels && (s.Description == "" || strings.Contains(s.Name+s.Description, "\n")) {
			t.Errorf("got %+v", s)
		}
	})
}
