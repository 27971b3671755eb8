package capsule

// KeyProperty is the name of the property that gives a signal's key.
const KeyProperty = "key"
