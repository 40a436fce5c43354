"""What a run may reach on the network. Both layers ask here."""
