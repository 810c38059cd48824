package strict

// Schema describes a type. As JSON it is a JSON Schema, draft 7.
type Schema struct {
	Dialect              string            `json:"$schema,omitempty"`
	Ref                  string            `json:"$ref,omitempty"`
	Title                string            `json:"title,omitempty"`
	Description          string            `json:"description,omitempty"`
	Type                 []string          `json:"type,omitempty"`
	Enum                 []string          `json:"enum,omitempty"`
	Required             []string          `json:"required,omitempty"`
	Properties           map[string]Schema `json:"properties,omitempty"`
	AdditionalProperties any               `json:"additionalProperties,omitempty"`
	Items                *Schema           `json:"items,omitempty"`
	AnyOf                []Schema          `json:"anyOf,omitempty"`
	AllOf                []Schema          `json:"allOf,omitempty"`
	If                   *Schema           `json:"if,omitempty"`
	Then                 *Schema           `json:"then,omitempty"`
	Definitions          map[string]Schema `json:"definitions,omitempty"`

	// Words name the type for people, DefaultText is its default as they would
	// write it, and Order lists Properties as their table does.
	Words       string   `json:"-"`
	DefaultText string   `json:"-"`
	Order       []string `json:"-"`
	// ReadOnly is set for a field that is left out when its document is written.
	ReadOnly bool `json:"-"`
	// Synonyms are names that people may write for the field by mistake.
	Synonyms []string `json:"-"`
}
