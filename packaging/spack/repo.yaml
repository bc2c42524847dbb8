repo:
  namespace: racetrace
