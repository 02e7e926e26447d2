package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand/skills"
)

func skillCommand() *cobra.Command {
	var force bool
	install := &cobra.Command{
		Use:   "install [FOLDER]",
		Short: "Copy the skill into a folder of skills (default .agents/skills; Claude Code reads .claude/skills)",
		Args:  arguments(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			path := filepath.Join(append(args, filepath.Join(".agents", "skills"))[0], "errand", "SKILL.md")
			if old, err := os.ReadFile(path); err == nil && !force && !bytes.Equal(old, skills.Errand) {
				return misuse("%s differs from this version's; --force replaces it", path)
			}
			if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
				return err
			}
			if err := os.WriteFile(path, skills.Errand, 0o666); err != nil {
				return err
			}
			_, err := fmt.Println(path)
			return err
		},
	}
	install.Flags().BoolVar(&force, "force", false, "replace a skill that has been changed")
	skill := &cobra.Command{Use: "skill", Short: "Teach a coding assistant to build with errand"}
	skill.AddCommand(install)
	return skill
}
