"""What every other part uses: errors, limits, options, results and files."""
