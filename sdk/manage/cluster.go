package manage

// The roles of a host in a [Cluster].
const (
	Active  = "active"
	Standby = "standby"
)

// Cluster is a host's place among those that stand in for each other.
type Cluster struct {
	Name string `json:"name"`
	// Host is this one's name.
	Host string `json:"host"`
	// Role is active or standby.
	Role string `json:"role"`
	// Active is the name of the active host. It is empty if this one knows of none.
	Active string `json:"active"`
	// Problem says why a standby is not ready to take over, or why no host is active.
	Problem string `json:"problem,omitempty"`
}
