package toolbox

import (
	"path"
	"slices"
	"strings"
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
