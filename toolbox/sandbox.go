package toolbox

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/internal/process"
	"github.com/errand-go/errand/internal/statedir"
)

// A Sandbox confines a shell's commands. With the zero value they can write only under the root, but not
// in its .git, and in a temporary folder that lasts for one call. They cannot read the usual homes of
// secrets, and have no network. It needs Linux and bubblewrap.
//
// A path is absolute, relative to the root, or begins with "~/". The longest one that holds a file decides.
type Sandbox struct {
	// Write are more places to write in. One that is missing is made, as a folder.
	Write []string
	// Read are places to read that would be hidden.
	Read []string
	// ReadOnly are places not to write in, and Hide places not even to read.
	ReadOnly, Hide []string
	// Network lets commands reach all that the host can.
	Network bool
	// Sockets lets them use Unix sockets, and so every service that listens on one, such as Docker.
	Sockets bool
}

type sandboxedArgs struct {
	shellArgs
	Outside bool `json:"outside_sandbox,omitempty" jsonschema:"only after the sandbox has stopped the command: ask a person to let it run outside"`
}

// Shell is like [Shell], but its commands run in the sandbox and need no approval. A call can ask to run
// outside, and then needs one that no rule or grant lifts. The tool reads s at each call.
//
// Shell tries the sandbox. If that cannot be had, the error is a [*errand.ConfigError].
func (s *Sandbox) Shell(root string, env map[string]string) (shell, output errand.Tool, err error) {
	root, _ = filepath.Abs(root) // if it fails, so does starting the shell
	jail, err := process.FindJail()
	if err != nil {
		return shell, output, &errand.ConfigError{Err: err}
	}
	errOutside := errand.NeedApproval("The command would run outside the sandbox.")
	description := shellDescription + s.describe()
	shell = errand.NewTool("shell", description, func(ctx context.Context, in sandboxedArgs) (string, error) {
		if in.Outside && !errand.CallFrom(ctx).Approved { // a hook has set it
			return "", errOutside
		} else if in.Outside {
			return runShell(ctx, in.Command, unconfined(root, env))
		}
		return runShell(ctx, in.Command, func(ctx context.Context, line string, out io.Writer) (*os.ProcessState, error) {
			secrets, repositories := survey(root)
			secrets = untracked(ctx, jail, root, secrets)
			return jail.Run(ctx, s.limits(root, secrets, repositories), line, root, withKey(ctx, env), out)
		})
	})
	shell.Validate = errand.Validator(func(_ context.Context, in sandboxedArgs) error {
		if in.Outside {
			return errOutside
		}
		return nil
	})
	shell, output = shellTools(shell)
	shell.Preview = decoding(func(_ context.Context, in sandboxedArgs) (errand.Preview, error) {
		if in.Outside {
			in.Command = "# outside the sandbox\n" + in.Command
		}
		return errand.Preview{Format: "shell", Text: in.Command}, nil
	})
	return shell, output, nil
}

func (s *Sandbox) describe() string {
	text := " It runs in a sandbox: it can write under the root folder, except in .git, " +
		"and in a /tmp that lasts for one call."
	if !s.Network {
		text += " It has no network."
	}
	return text
}

// secretHomes are where programs usually keep logins and keys.
var secretHomes = strings.Fields(`
	~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.docker ~/.oci ~/.netrc ~/.npmrc ~/.yarnrc.yml ~/.pypirc ~/.pgpass
	~/.my.cnf ~/.git-credentials ~/.vault-token ~/.password-store ~/.pki ~/.env ~/.s3cfg ~/.boto ~/.databrickscfg
	~/.cargo/credentials ~/.cargo/credentials.toml ~/.gem/credentials ~/.m2/settings.xml ~/.gradle/gradle.properties
	~/.terraform.d ~/.terraformrc ~/.pulumi/credentials.json ~/.huggingface ~/.kaggle
	~/.claude ~/.claude.json ~/.codex ~/.gemini ~/.mozilla ~/.thunderbird ~/.local/share/keyrings ~/.local/share/kwalletd
	~/.config/gcloud ~/.config/gh ~/.config/glab-cli ~/.config/hub ~/.config/git/credentials ~/.config/op ~/.config/sops
	~/.config/rclone ~/.config/doctl ~/.config/github-copilot ~/.config/containers/auth.json
	~/.config/google-chrome ~/.config/chromium ~/.config/BraveSoftware ~/.config/microsoft-edge
	~/.bashrc ~/.bash_profile ~/.profile ~/.zshrc ~/.zshenv ~/.zprofile ~/.config/fish
	~/.bash_history ~/.zsh_history ~/.python_history ~/.psql_history ~/.mysql_history
	/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private /run/secrets /run/credentials /run/user`)

// secretVariables name files of secrets that are kept elsewhere.
var secretVariables = strings.Fields(`AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE CLOUDSDK_CONFIG
	DOCKER_CONFIG GH_CONFIG_DIR GNUPGHOME GOOGLE_APPLICATION_CREDENTIALS KUBECONFIG NETRC PGPASSFILE`)

func (s *Sandbox) limits(root string, secrets, repositories []string) process.Limits {
	l := process.Limits{Network: s.Network, Sockets: s.Sockets}
	home, _ := os.UserHomeDir()
	add := func(access process.Access, names ...string) {
		for _, name := range names {
			if rest, inHome := strings.CutPrefix(name+"/", "~/"); inHome {
				name = filepath.Join("/", home, rest)
			} else if !filepath.IsAbs(name) {
				name = filepath.Join(root, name)
			}
			l.Places = append(l.Places, process.Place{Path: filepath.Clean(name), Access: access})
		}
	}
	add(process.Scratch, "/tmp", "/var/tmp", "~/.cache")
	add(process.Writable, root)
	add(process.Hidden, slices.Concat(secretHomes, secrets)...)
	for _, variable := range secretVariables {
		add(process.Hidden, filepath.SplitList(os.Getenv(variable))...)
	}
	if state, err := statedir.Path(""); err == nil {
		add(process.Hidden, state)
	}
	add(process.Reserved, ".git")
	add(process.Guarded, slices.Concat(repositories, s.ReadOnly)...)
	add(process.Hidden, s.Hide...)
	add(process.Readable, s.Read...)
	add(process.Writable, s.Write...)
	return l
}

// surveyDepth is how many levels of the root are searched before each command.
const surveyDepth = 3

// unsurveyed are folders whose keys and certificates are not the project's secrets.
var unsurveyed = []string{"node_modules", "vendor", "testdata", "fixtures", "venv", ".venv"}

// survey finds, near the top of the root, the files that usually hold secrets and the .git of other repositories.
func survey(root string) (secrets, repositories []string) {
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil: // a command cannot list it either
			return nil
		case e.Name() == ".git":
			if name != ".git" && e.Type()&fs.ModeSymlink == 0 {
				repositories = append(repositories, name)
			}
		case !e.IsDir():
			if !looksSecret(name) {
				break
			}
			if info, err := os.Stat(filepath.Join(root, name)); err == nil && info.Mode().IsRegular() {
				secrets = append(secrets, name)
			}
		case strings.Count(name, "/") < surveyDepth-1 && !slices.Contains(unsurveyed, path.Base(name)):
			return nil
		}
		if e.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return secrets, repositories
}

// untracked returns the files that Git does not track, or all if it cannot say. To hide one that
// it does would break "git diff", and keep nothing from "git show".
func untracked(ctx context.Context, jail *process.Jail, root string, files []string) []string {
	if len(files) == 0 {
		return nil
	}
	line := "exec 2>/dev/null git --git-dir=.git --literal-pathspecs ls-files -z --"
	for _, name := range files {
		line += " " + process.ShellWord(name)
	}
	var out strings.Builder
	readOnly := process.Limits{Places: []process.Place{{Path: root, Access: process.Readable}}}
	_, _ = jail.Run(ctx, readOnly, line, root, nil, &out) // what fails lists nothing
	tracked := strings.Split(out.String(), "\x00")
	return slices.DeleteFunc(files, func(name string) bool { return slices.Contains(tracked, name) })
}
