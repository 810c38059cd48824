package job

import "slices"

// SecretRevision says which of a secret's values a service's tasks get.
type SecretRevision struct {
	Name     string `cbor:"1,keyasint"`
	Revision int    `cbor:"2,keyasint"`
}

// SecretNames returns, in order and each once, the role's secrets that a task cannot start without.
func (t *Template) SecretNames() []string {
	var names []string
	for _, use := range t.Secrets {
		names = append(names, use.Name)
	}
	if t.ImageSecret != "" {
		names = append(names, t.ImageSecret)
	}
	for _, file := range t.Files {
		names = append(names, file.TemplateSecrets()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// RevisionOf returns the revision of a secret that a service's tasks get. The first is 0.
func (t *Template) RevisionOf(secret string) int {
	for _, pinned := range t.SecretRevisions {
		if pinned.Name == secret {
			return pinned.Revision
		}
	}
	return 0
}
