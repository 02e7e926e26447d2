package toolbox

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand-go/errand"
)

var (
	// secretFiles are patterns for the ends of paths, in lower case.
	secretFiles = []string{
		".env", ".env.*", ".env-*", "*.env", ".envrc", ".dev.vars",
		"*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*",
		".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".git-credentials", ".vault-token",
		"credentials", "credentials.json", "credentials.toml", "client_secret*.json", "service[-_]account*.json",
		"secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", "*.tfvars", "*.tfstate", "*.tfstate.backup",
		".git/config", ".kube/config", ".docker/config.json", "gh/hosts.yml",
	}
	secretFolders = []string{".ssh", ".gnupg", ".aws", ".azure", ".config/gcloud"}
	// publicEndings mark the files that are meant to be shared.
	publicEndings = []string{".example", ".sample", ".template", ".dist", ".pub"}
)

// looksSecret reports whether a path, with slashes, is of a file that usually holds secrets.
func looksSecret(name string) bool {
	name = strings.ToLower(name)
	parts := strings.Split(name, "/")
	base := parts[len(parts)-1]
	if slices.Contains(publicEndings, path.Ext(base)) {
		return false
	}
	inFolder := path.Join(parts[max(len(parts)-2, 0):]...)
	return slices.ContainsFunc(secretFolders, func(dir string) bool { return strings.Contains("/"+name, "/"+dir+"/") }) ||
		slices.ContainsFunc(secretFiles, func(pattern string) bool {
			subject := base
			if strings.Contains(pattern, "/") {
				subject = inFolder
			}
			matched, _ := path.Match(pattern, subject) // the patterns are valid
			return matched
		})
}

// realName returns the path under the root that a name leads to through links, or else the name.
func realName(root *os.Root, name string) string {
	top, _ := filepath.EvalSymlinks(root.Name()) // if it fails, so do the next two
	target, _ := filepath.EvalSymlinks(filepath.Join(top, name))
	if inside, err := filepath.Rel(top, target); err == nil && filepath.IsLocal(inside) {
		return filepath.ToSlash(inside)
	}
	return name
}

// askIfSecret has a call wait for approval before it shows the model a file that usually holds secrets.
func askIfSecret(ctx context.Context, root *os.Root, name string) error {
	if !looksSecret(name) && !looksSecret(realName(root, name)) || errand.CallFrom(ctx).Approved {
		return nil
	}
	if _, err := root.Stat(name); err != nil {
		return failure(name, err)
	}
	return errand.NeedApproval(name + " usually holds secrets, which would be sent to the model's provider")
}
