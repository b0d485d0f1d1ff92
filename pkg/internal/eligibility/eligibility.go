// Package eligibility has one type of package filters, which the released reports of package inspect carry under this path.
package eligibility

// A Rule names a reason for which a node can be ruled out.
type Rule string
