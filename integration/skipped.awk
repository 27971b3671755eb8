# Sums up the tests that were skipped. Each line of the input is what was missing, a tab, and a test.
{
  if ($1 != missing) order[++kinds] = missing = $1
  count[missing]++
  if (count[missing] <= 3) names[missing] = names[missing] (count[missing] > 1 ? ", " : "") $2
}

END {
  if (!kinds) {
    print "No test was skipped for want of a tool."
    exit
  }
  print "\nSKIPPED for want of a tool:"
  for (i = 1; i <= kinds; i++) {
    more = count[order[i]] - 3
    print "  " order[i] ": " names[order[i]] (more > 0 ? " and " more " more" : "")
  }
  print "On Debian, this installs all of them: .ci/run install"
}
