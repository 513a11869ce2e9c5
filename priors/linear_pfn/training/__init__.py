"""What only training needs: simulated data, the torch modules, the loss and the panel."""
