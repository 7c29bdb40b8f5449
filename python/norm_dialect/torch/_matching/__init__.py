"""Finds the norms in Dynamo's graph, and puts our operators in their place."""
