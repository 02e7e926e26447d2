package cli

import (
	"cmp"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/spf13/cobra"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/agentfile"
	"github.com/errand-go/errand/internal/machine"
	"github.com/errand-go/errand/journal"
)

// A source is an agent file and the flags that it is run with. A run keeps it in its labels.
type source struct {
	file, root, model string
	noStream          bool
}

const (
	labelFile   = machine.LabelFile
	labelRoot   = machine.LabelRoot
	labelModel  = machine.LabelModel
	labelStream = "errand.stream"
)

// bindAgent adds the flags that change the agent.
func (s *source) bindAgent(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.model, "model", "", "use `PROVIDER:MODEL` in place of the file's model")
	cmd.Flags().StringVar(&s.root, "root", "",
		"the `DIR` that the built-in file tools are confined to (default: the current folder)")
	_ = cmd.MarkFlagDirname("root") // it was just added
}

func (s *source) bind(cmd *cobra.Command) {
	s.bindAgent(cmd)
	cmd.Flags().BoolVar(&s.noStream, "no-stream", false, "ask models for whole replies")
}

// load reads the agent file. Its warnings go to standard error.
func (s *source) load() (*errand.Agent, error) {
	warn := func(text string) { notef("warning: %s", text) }
	return agentfile.Load(s.file, &agentfile.Options{Root: s.root, Model: s.model, Warn: warn})
}

func (s *source) runner(agent *errand.Agent, store journal.Store) *errand.Runner {
	return &errand.Runner{Agent: agent, Store: store, Stream: !s.noStream}
}

// runners returns a function that gives the runner for a run's labels: own, or one with the run's model.
func (s source) runners(own *errand.Runner) func(labels map[string]string) (*errand.Runner, error) {
	var mu sync.Mutex
	byModel := map[string]*errand.Runner{s.model: own}
	return func(labels map[string]string) (*errand.Runner, error) {
		mu.Lock()
		defer mu.Unlock()
		s.model = labels[labelModel]
		if byModel[s.model] == nil {
			agent, err := s.load()
			if err != nil {
				return nil, err
			}
			runner := *own
			runner.Agent = agent
			byModel[s.model] = &runner
		}
		return byModel[s.model], nil
	}
}

// labels records the source so that it means the same from any folder.
func (s *source) labels() (map[string]string, error) {
	file, err := filepath.Abs(s.file)
	if err != nil {
		return nil, misuse("%w", err)
	}
	root, err := filepath.Abs(s.root)
	if err != nil {
		return nil, misuse("%w", err)
	}
	labels := map[string]string{labelFile: file, labelRoot: root, labelStream: strconv.FormatBool(!s.noStream)}
	if s.model != "" {
		labels[labelModel] = s.model
	}
	return labels, nil
}

// flags spells what is set as the flags of "resume".
func (s *source) flags() (text string) {
	for _, flag := range [][2]string{{"file", s.file}, {"root", s.root}, {"model", s.model}} {
		if flag[1] != "" {
			text += " --" + flag[0] + " " + shellWord(flag[1])
		}
	}
	if s.noStream {
		text += " --no-stream"
	}
	return text
}

// recall fills in what is unset from a run's labels.
func (s *source) recall(labels map[string]string) {
	s.file = cmp.Or(s.file, labels[labelFile])
	s.root = cmp.Or(s.root, labels[labelRoot])
	s.model = cmp.Or(s.model, labels[labelModel])
	s.noStream = s.noStream || labels[labelStream] == "false"
}

func completeAgentFile(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return []cobra.Completion{"yaml", "yml", "md"}, cobra.ShellCompDirectiveFilterFileExt
}
