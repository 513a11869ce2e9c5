"""What only training needs: batches, the loss and the validation panel."""
