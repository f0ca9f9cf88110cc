"""From typed columns to the matrix that a fit takes."""
